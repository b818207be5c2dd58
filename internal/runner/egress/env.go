package egress

import (
	"fmt"
	"net"
	"slices"
	"strings"
)

// Env returns the variables that send tools through the proxy at addr, except
// for servers in the room itself, which is called roomName. allowed is the
// phase's allowlist. javaOptions is what JAVA_TOOL_OPTIONS held already.
func Env(addr *net.TCPAddr, roomName string, allowed []string, javaOptions string) []string {
	local := "localhost,127.0.0.1,::1,0.0.0.0,::," + roomName
	// An allowlist that names another loopback address means the host's.
	if !slices.ContainsFunc(allowed, isOtherLoopback) {
		local += ",127.0.0.2,127.0.0.0/8" // Some tools do not understand a range.
	}
	url := "http://" + addr.String()
	java := "-Daether.connector.http.useSystemProperties=true -Dhttp.nonProxyHosts=localhost|127.*|0.0.0.0|" + roomName
	for _, scheme := range []string{"http", "https"} {
		java += fmt.Sprintf(" -D%[1]s.proxyHost=%[2]s -D%[1]s.proxyPort=%[3]d", scheme, addr.IP, addr.Port)
	}
	return []string{
		"HTTP_PROXY=" + url, "http_proxy=" + url, "HTTPS_PROXY=" + url, "https_proxy=" + url,
		"NO_PROXY=" + local, "no_proxy=" + local,
		// Node and the JVM ignore the above unless told.
		"NODE_USE_ENV_PROXY=1", "JAVA_TOOL_OPTIONS=" + strings.TrimSpace(javaOptions+" "+java),
	}
}

func isOtherLoopback(entry string) bool {
	host, _, _ := strings.Cut(entry, ":")
	return host != "127.0.0.1" && net.ParseIP(host).IsLoopback()
}
