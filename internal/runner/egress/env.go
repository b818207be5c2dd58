package egress

import (
	"fmt"
	"net"
	"strings"
)

// Env returns the variables that send tools through the proxy at addr.
// javaOptions is what JAVA_TOOL_OPTIONS held already.
func Env(addr *net.TCPAddr, javaOptions string) []string {
	const local = "localhost,127.0.0.1,::1"
	url := "http://" + addr.String()
	java := "-Daether.connector.http.useSystemProperties=true -Dhttp.nonProxyHosts=localhost|127.*"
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
