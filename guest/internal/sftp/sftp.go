// Package sftp is the SFTP server of a guest, so that an image needs none. It
// runs as an ordinary command, with the rights of that command's user.
package sftp

import (
	"io"

	"github.com/pkg/sftp"
)

// Serve answers the requests of one client until they end. Relative paths
// start at the working directory.
func Serve(requests io.Reader, replies io.WriteCloser) error {
	server, err := sftp.NewServer(struct {
		io.Reader
		io.WriteCloser
	}{requests, replies})
	if err != nil {
		return err
	}
	return server.Serve()
}
