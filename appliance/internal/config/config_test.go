package config

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func schema() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.String("listen", "127.0.0.1:7070", "`address`")
	flags.String("data-dir", "/var/lib/ingle", "`directory`")
	flags.String("proxy", "", "`URL`")
	flags.StringSlice("tls-name", nil, "`name`")
	flags.Int("days", 30, "")
	flags.Bool("resolves", false, "")
	flags.Duration("grace", time.Minute, "")
	flags.TextVar(new(slog.Level), "log-level", slog.LevelInfo, "least `level`: info or warn")
	return flags
}

// apply returns each setting as "NAME=VALUE SOURCE;". The default file is ingle.yaml.
func apply(t *testing.T, file string, env map[string]string, args ...string) (string, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if file != "" {
		if err := os.WriteFile("ingle.yaml", []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	flags := schema()
	flags.String(FileFlag, "ingle.yaml", "")
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	sources, err := Apply(flags, schema(), func(name string) string { return env[name] })
	var all string
	for _, s := range sources.List(flags) {
		all += s.Name + "=" + s.Value + " " + s.Source + ";"
	}
	return all, err
}

func TestAFlagBeatsAVariableWhichBeatsTheFile(t *testing.T) {
	file := "\ufeff# Ours\r\nlisten: 0.0.0.0:1\r\ndays: 010\r\ntls-name: [a, b]\r\ngrace: 1s\r\nproxy: http://me:p@ss/word@proxy:3128\r\n"
	got, err := apply(t, file, map[string]string{"INGLE_LISTEN": ":2", "INGLE_GRACE": "2s", "INGLE_DAYS": "", "INGLE_CA_FILE": "x"}, "--listen", ":3")
	want := "data-dir=/var/lib/ingle default;days=10 ingle.yaml:3;grace=2s $INGLE_GRACE;listen=:3 flag;log-level=INFO default;" +
		"proxy=http://xxxxx@proxy:3128 ingle.yaml:6;resolves=false default;tls-name=a,b ingle.yaml:4;"
	if err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAListIsReplacedAsAWhole(t *testing.T) {
	for file, want := range map[string]string{"tls-name:\n- a\n- '*.b'": "a,*.b", "tls-name: a, b c": "a,b c", "tls-name:\n#- a": "", "---\ntls-name: a\n---\n": "a"} {
		if got, err := apply(t, file, nil); err != nil || !strings.Contains(got, "tls-name="+want+" ingle.yaml") {
			t.Errorf("%q gave %s, %v", file, got, err)
		}
		if got, err := apply(t, file, map[string]string{"INGLE_TLS_NAME": "c,d"}); err != nil || !strings.Contains(got, "tls-name=c,d $") {
			t.Errorf("%q and a variable gave %s, %v", file, got, err)
		}
	}
}

func TestMistakesNameTheirPlaceAndFix(t *testing.T) {
	for file, want := range map[string]string{
		"days: 1\nlisen: x":          `ingle.yaml:2: "lisen" is not a setting; did you mean listen?`,
		"INGLE_DATA_DIR: /x":         "did you mean data-dir?",
		"config: /x":                 "`ingle serve --help` lists them",
		"days: 1\n\ndays: 2":         "ingle.yaml:3: days is also set at ingle.yaml:1",
		"days: 1.5":                  `ingle.yaml:1: days cannot be "1.5"; give a whole number`,
		"days: x\ngrace: 30":         `ingle.yaml:2: grace cannot be "30"; give a duration`,
		"resolves: maybe":            "true or false",
		"log-level: loud":            "give the least level: info or warn",
		"listen: [a, b]":             "not a list",
		"listen:\n  port: 1":         "give its address",
		"tls-name:\n- a: b":          "takes no `key: value`",
		"listen:":                    "has no value",
		"listen: !x":                 "quote the value",
		"data-dir: ~/data":           "starts with /",
		"days: 1\n---\ndays: 2":      "ingle.yaml:2: a second document",
		"proxy=http://a:hunter2@b":   "ingle.yaml:1: this is not a setting",
		"days: http://a:hunter2@b":   "whole number",
		"days: 1\ntls-name: [*.b.c]": "ingle.yaml:2: ",
	} {
		if _, err := apply(t, file, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v, want %s", file, err, want)
		}
	}
	if _, err := apply(t, "", map[string]string{"INGLE_DAYS": "many"}); err == nil || !strings.HasPrefix(err.Error(), "$INGLE_DAYS: ") {
		t.Errorf("a bad variable gave %v", err)
	}
}

func TestOnlyANamedFileMustExist(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "none.yaml")
	_, byDefault := apply(t, "", nil)
	_, byFlag := apply(t, "", nil, "--config", missing)
	_, byVariable := apply(t, "", map[string]string{"INGLE_CONFIG": missing})
	_, none := apply(t, "wrong: 1", map[string]string{"INGLE_CONFIG": missing}, "--config", "")
	_, null := apply(t, "wrong: 1", map[string]string{"INGLE_CONFIG": os.DevNull})
	if errors.Join(byDefault, none, null) != nil || !errors.Is(byFlag, os.ErrNotExist) || !errors.Is(byVariable, os.ErrNotExist) {
		t.Error(byDefault, byFlag, byVariable, none, null)
	}
}

func TestAnErrorAboutAFlagSaysWhereItWasSet(t *testing.T) {
	err := Sources{"listen": "f:2", "days": "flag"}.Explain(errors.New("--listen and --days clash; change --listen"))
	if want := "--listen and --days clash; change --listen (f:2 sets listen)"; err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestADatabasesPasswordIsHiddenWhereverItIs(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://me:secret@db/a?sslmode=require": "postgres://xxxxx@db/a?sslmode=require",
		"postgres://db/a?sslpassword=sec&ret":       "postgres://db/a?sslpassword=xxxxx",
		"postgres://db/a?password=sec@ret":          "xxxxx",
		"host=db Password = 'sec ret'":              "host=db Password =xxxxx",
	} {
		if got := hidePasswords(text); got != want {
			t.Errorf("%s is shown as %s", text, got)
		}
	}
}
