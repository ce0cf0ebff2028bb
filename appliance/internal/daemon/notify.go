package daemon

import (
	"log/slog"
	"net"
	"os"
	"time"
)

// notifier returns a function that tells systemd of a state, if systemd is
// listening. The programs that the appliance starts do not inherit its socket.
func notifier(log *slog.Logger) func(state string) {
	const variable = "NOTIFY_SOCKET"
	socket := os.Getenv(variable)
	_ = os.Unsetenv(variable) // cannot fail on Linux
	return func(state string) {
		if socket == "" {
			return
		}
		conn, err := net.Dial("unixgram", socket)
		if err == nil {
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
			_, err = conn.Write([]byte(state))
		}
		if err != nil {
			log.Warn("cannot notify systemd", "error", err)
		}
	}
}
