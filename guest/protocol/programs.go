package protocol

// The guest's init is also the programs that SSH sessions run. Each starts in
// its user's home.
const (
	// InitProgram, as a command's first argument, is the guest's init. One of the others follows it.
	InitProgram = "/proc/self/exe"
	// ProgramShell becomes the user's shell, with any further arguments. With none it is a login shell.
	ProgramShell = "shell"
	// ProgramSFTP serves SFTP on its input and output.
	ProgramSFTP = "sftp-server"
)
