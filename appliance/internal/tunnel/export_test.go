package tunnel

// NewTicking is New with the times of its keepalives.
var NewTicking = newConn
