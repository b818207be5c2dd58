package broker

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
)

// value is JSON as it was written. Decoding into a struct would hide what
// servers disagree about: repeated names, and names in another case.
type value struct {
	text    string // of a string
	set     bool   // it is not null, false, "" or []
	items   []*value
	members []member
}

type member struct {
	name, folded string
	value        *value
}

// fold maps the spellings that some server takes for one name to one string:
// Go's ignore case, and Google's take both snake_case and camelCase.
func fold(name string) string {
	return strings.ToLower(strings.ToUpper(strings.ReplaceAll(name, "_", "")))
}

// get returns the member with a folded name, or an empty value.
func (v *value) get(folded string) *value {
	for _, m := range v.members {
		if m.folded == folded {
			return m.value
		}
	}
	return &value{}
}

const (
	maxDepth  = 200
	maxValues = 1 << 19
)

// parseObject reads a body that must be exactly one JSON object.
func parseObject(body []byte) (*value, error) {
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return nil, errors.New("it is not a JSON object")
	}
	p := parser{in: json.NewDecoder(bytes.NewReader(body))}
	p.in.UseNumber()
	v, err := p.value(0)
	if err != nil {
		return nil, err
	}
	if _, err := p.in.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("something follows its JSON")
	}
	return v, nil
}

type parser struct {
	in     *json.Decoder
	values int
}

func (p *parser) value(depth int) (*value, error) {
	if p.values++; p.values > maxValues || depth > maxDepth {
		return nil, errors.New("its JSON is too large or too deep")
	}
	token, err := p.in.Token()
	if err != nil {
		return nil, err
	}
	if text, ok := token.(string); ok {
		return &value{text: text, set: text != ""}, nil
	}
	open, ok := token.(json.Delim)
	if !ok {
		return &value{set: token != nil && token != false}, nil
	}
	v := &value{set: open == '{' || p.in.More()}
	for p.in.More() {
		var name string
		if open == '{' {
			if token, err = p.in.Token(); err != nil {
				return nil, err
			}
			name, _ = token.(string) // the decoder takes nothing else here
		}
		child, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		if open == '{' {
			v.members = append(v.members, member{name, fold(name), child})
		} else {
			v.items = append(v.items, child)
		}
	}
	_, err = p.in.Token()
	return v, err
}

// quote returns s as a JSON string.
func quote(s string) []byte {
	quoted, _ := json.Marshal(s) // a string always encodes
	return quoted
}
