package redact

import (
	"encoding/json"
	"regexp"
	"strings"
)

// jsonString also takes the colon after a key.
var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*":?`)

// JSON masks the strings of a document that encoding/json wrote. Its keys and
// numbers stay, so that it keeps its shape whatever a secret is.
func (m *Masker) JSON(document string) string {
	if m == nil {
		return document
	}
	return jsonString.ReplaceAllStringFunc(document, func(quoted string) string {
		var value string
		if strings.HasSuffix(quoted, ":") || json.Unmarshal([]byte(quoted), &value) != nil {
			return quoted
		}
		masked, _ := json.Marshal(m.String(value)) // a string always encodes
		return string(masked)
	})
}
