package identity

import (
	"fmt"
	"os/user"
	"strconv"
	"strings"

	"github.com/ingle-sh/ingle/guest/protocol"
)

// Account is who a command runs as.
type Account struct {
	Name, Home string
	UID, GID   uint32
	Groups     []uint32
}

// LookupAccount finds a user given as in a container image: a name or number,
// with an optional ":group". Root and numbers need no entry in /etc/passwd.
func LookupAccount(spec string) (Account, error) {
	name, group, _ := strings.Cut(spec, ":")
	if name == "" || name == "root" {
		if group == "" {
			return Account{Name: "root", Home: "/root"}, nil
		}
		name = "0"
	}
	uid, numeric := number(name)
	lookup := user.Lookup
	if numeric {
		lookup = user.LookupId
	}

	account := Account{Name: name, Home: "/", UID: uid}
	if u, err := lookup(name); err == nil {
		account = accountOf(u)
	} else if !numeric {
		return account, protocol.Invalid("user", fmt.Sprintf("the sandbox has no user %q; add one or use another", name))
	}
	if group == "" {
		return account, nil
	}
	if g, err := user.LookupGroup(group); err == nil {
		group = g.Gid
	}
	if account.GID, numeric = number(group); !numeric {
		return account, protocol.Invalid("user", fmt.Sprintf("the sandbox has no group %q; add one or use another", group))
	}
	return account, nil
}

func accountOf(u *user.User) Account {
	account := Account{Name: u.Username, Home: u.HomeDir}
	account.UID, _ = number(u.Uid)
	account.GID, _ = number(u.Gid)
	groups, _ := u.GroupIds() // an image may have no /etc/group
	for _, id := range groups {
		if gid, ok := number(id); ok {
			account.Groups = append(account.Groups, gid)
		}
	}
	return account
}

func number(s string) (uint32, bool) {
	n, err := strconv.ParseUint(s, 10, 32)
	return uint32(n), err == nil
}
