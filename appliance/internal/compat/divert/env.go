package divert

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

var (
	//go:embed preload.cjs
	preload []byte
	//go:embed sitecustomize.py
	sitecustomize []byte
)

// environment holds variables by name. On Windows the names are in upper case.
type environment map[string]string

func parseEnv(environ []string) environment {
	env := environment{}
	for _, entry := range environ {
		// On Windows a name can start with "=".
		if at := strings.Index(entry[min(1, len(entry)):], "="); at >= 0 {
			env.set(entry[:at+1], entry[at+2:])
		}
	}
	return env
}

func (env environment) set(name, value string) {
	if runtime.GOOS == "windows" {
		name = strings.ToUpper(name)
	}
	env[name] = value
}

func (env environment) list() (environ []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		environ = append(environ, name+"="+env[name])
	}
	return environ
}

// either returns a variable that is written in lower case or else in upper.
func (env environment) either(name string) string {
	return cmp.Or(env[name], env[strings.ToUpper(name)])
}

func (env environment) setBoth(name, value string) {
	env.set(name, value)
	env.set(strings.ToUpper(name), value)
}

func (env environment) useStandIn(key string) {
	env["SUPERSERVE_API_KEY"] = key
	env["SUPERSERVE_BASE_URL"] = "https://" + controlHost
	env["SUPERSERVE_API_URL"] = "https://" + controlHost
}

// useProxy sends all that may be for the vendor to a proxy. The exemptions that
// could cover the vendor are left for the proxy to honour.
func (env environment) useProxy(url string) {
	env.setBoth("https_proxy", url)
	// Python's websockets prefers these.
	if env.either("wss_proxy")+env.either("socks_proxy") != "" {
		env.setBoth("wss_proxy", url)
	}
	for _, name := range []string{"no_proxy", "NO_PROXY"} {
		entries := strings.Fields(strings.ReplaceAll(env[name], ",", " "))
		if !slices.ContainsFunc(entries, mayExemptVendor) {
			continue
		}
		env[name] = strings.Join(slices.DeleteFunc(entries, mayExemptVendor), ",")
		if env.either("http_proxy")+env.either("all_proxy") != "" {
			env.setBoth("http_proxy", url)
		}
	}
}

// mayExemptVendor reports whether any program might read an entry of NO_PROXY
// as covering a diverted name. Some match it as a bare suffix.
func mayExemptVendor(entry string) bool {
	if _, rest, ok := strings.Cut(entry, "://"); ok {
		entry, _, _ = strings.Cut(rest, "/")
	}
	name := strings.Trim(hostname(entry), "*.")
	return isDiverted(name) || slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix(domain, name) })
}

// guardPython keeps Python from looking the vendor up, as a library that
// ignores proxies would.
func (env environment) guardPython(dir string) error {
	dir = filepath.Join(dir, "python")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	const name = "PYTHONPATH"
	env[name] = strings.Join(append([]string{dir}, filepath.SplitList(env[name])...), string(filepath.ListSeparator))
	return os.WriteFile(filepath.Join(dir, "sitecustomize.py"), sitecustomize, 0o600)
}

// preloadNode has Node, which ignores proxy variables, connect to a port in
// place of the vendor.
func (env environment) preloadNode(dir string, port int, password string, ca []byte) error {
	settings, err := json.Marshal(map[string]any{"domains": domains, "port": port, "password": password, "ca": string(ca)})
	if err != nil {
		return err
	}
	env["INGLE_COMPAT_NODE"] = string(settings)
	path := filepath.Join(dir, "preload.cjs")
	options := `--require "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path) + `"`
	// Node 20 has no WebSocket without this option, and an older one does not start with it.
	const webSocket = "--experimental-websocket"
	probe := exec.Command("node", "--version")
	probe.Env = append(os.Environ(), "NODE_OPTIONS="+webSocket)
	if probe.Err != nil || probe.Run() == nil {
		options += " " + webSocket
	}
	env["NODE_OPTIONS"] = strings.TrimSpace(options + " " + env["NODE_OPTIONS"])
	return os.WriteFile(path, preload, 0o600)
}
