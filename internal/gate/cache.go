package gate

import "strings"

// Cache lets a setup run once for many rooms. The setup runs in a room of its
// own, and every other room gets a copy of what it wrote to Paths.
type Cache struct {
	Key           []string `json:"key"`            // globs of the files that the setup sees
	Paths         []string `json:"paths"`          // globs in the checkout, or in the home folder after "~/"
	Keep          Duration `json:"keep,omitempty"` // zero for a cache that ends with the run
	WholeCheckout bool     `json:"whole_checkout,omitempty"`
}

// CacheRoom is where a setup with a cache runs.
const CacheRoom Room = "cache"

// KindCache is an earlier setup that runs again in the [CacheRoom], because the
// setup with the cache may need what it installs.
const KindCache Kind = "cache"

// SplitPaths returns the globs of Paths for the checkout, and those for the home folder.
func (c *Cache) SplitPaths() (checkout, home []string) {
	for _, pattern := range c.Paths {
		if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
			home = append(home, "/"+rest)
		} else if rest, ok := strings.CutPrefix(pattern, "!~/"); ok {
			home = append(home, "!/"+rest)
		} else {
			checkout = append(checkout, pattern)
		}
	}
	return checkout, home
}
