package git

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

// CheckOut hands visit the named files of g's index, with the line endings and
// encodings that the index's .gitattributes give them. A link's content is its
// target. The files pass through dir, an empty folder that the caller removes.
func (g Client) CheckOut(ctx context.Context, dir string, names []string, visit func(name string, content *os.File) error) error {
	out, err := g.InWorkTree(dir).Pipe(ctx, NulTerminated(names), "checkout-index", "--temp", "-z", "--stdin")
	if err != nil {
		return err
	}
	for _, record := range Records(out) {
		temporary, name, _ := strings.Cut(record, "\t")
		content, err := os.Open(filepath.Join(dir, temporary))
		if err != nil {
			return err
		}
		err = visit(name, content)
		content.Close()
		if err != nil {
			return err
		}
	}
	return nil
}
