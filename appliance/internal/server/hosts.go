package server

import "net/http"

// hostRoutes are those of hosts and of the bucket, which belong to no team.
func (s *server) hostRoutes() []route {
	const hosts, host, bucket = "/v1/hosts", "/v1/hosts/:ref", "/v1/bucket"
	return []route{
		{http.MethodGet, hosts, members, list(s.Fleet.Hosts), []string{"limit", "cursor"}},
		{http.MethodGet, host, members, act(s.Fleet.GetHost), nil},
		{http.MethodDelete, host, operators, remove(s.Fleet.Remove), nil},
		{http.MethodPost, host + "/drain", operators, act(s.Fleet.Drain), nil},
		{http.MethodPost, host + "/undrain", operators, act(s.Fleet.Undrain), nil},

		{http.MethodGet, bucket, operators, func(c call) error { return c.reply(s.Bucket(c.ctx)) }, nil},
		{http.MethodPost, bucket + "/collect", operators, func(c call) error { return c.reply(s.Collect(c.ctx)) }, nil},
	}
}
