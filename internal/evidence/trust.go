package evidence

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// Trust is the set of keys whose signatures count.
type Trust struct {
	path    string
	signers []allowedSigner
}

type allowedSigner struct {
	name    string
	key     ssh.PublicKey
	refusal string // why the line's options rule the key out, if they do
}

// LoadTrust reads a public key, or an allowed_signers file as ssh-keygen(1)
// describes it.
func LoadTrust(path string) (*Trust, error) {
	t := &Trust{path: path}
	data, err := readKeyFile(path)
	if err == nil {
		t.signers, err = parseAllowedSigners(string(data), time.Now())
	}
	if err != nil {
		return nil, gate.Reasonf(gate.BadConfig, "cannot read keys from %s: %v", path, err).
			WithHint("give a public key (a .pub file) or an allowed_signers file")
	}
	return t, nil
}

func parseAllowedSigners(text string, now time.Time) ([]allowedSigner, error) {
	if strings.Contains(text, "PRIVATE KEY-----") {
		return nil, errors.New("it is a private key")
	}
	var signers []allowedSigner
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		signer, err := parseAllowedSigner(line, now)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		signers = append(signers, signer)
	}
	if len(signers) == 0 {
		return nil, errors.New("it holds no key")
	}
	return signers, nil
}

func parseAllowedSigner(line string, now time.Time) (allowedSigner, error) {
	if key, comment, options, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil && len(options) == 0 {
		return allowedSigner{name: comment, key: key}, nil
	}
	principals := strings.Fields(line)[0]
	if end := strings.Index(line[1:], `"`); line[0] == '"' && end >= 0 {
		principals = line[:end+2]
	}
	key, _, options, _, err := ssh.ParseAuthorizedKey([]byte(line[len(principals):]))
	if err != nil {
		return allowedSigner{}, errors.New("no SSH public key is there")
	}
	if strings.Contains(principals, `="`) || strings.EqualFold(principals, "cert-authority") {
		return allowedSigner{}, errors.New("it starts with an option, and not with a signer's name")
	}
	signer := allowedSigner{name: strings.Trim(principals, `"`), key: key}
	if !slices.ContainsFunc(strings.Split(signer.name, ","), func(name string) bool { return !strings.HasPrefix(name, "!") }) {
		signer.refusal = "for nobody"
	}
	for _, option := range options {
		refusal, err := judgeOption(option, now)
		if err != nil {
			return allowedSigner{}, err
		}
		signer.refusal = cmp.Or(signer.refusal, refusal)
	}
	return signer, nil
}

// judgeOption says why an option rules its key out, if it does. Validity is
// judged by the clock: whoever holds a retired key can backdate a receipt.
func judgeOption(option string, now time.Time) (refusal string, err error) {
	name, value, _ := strings.Cut(option, "=")
	name, value = strings.ToLower(name), strings.Trim(value, `"`)
	switch name {
	case "cert-authority":
		return "only as a certificate authority", nil
	case "namespaces":
		if !admitsNamespace(value) {
			return "only for the namespaces " + value, nil
		}
	case "valid-after", "valid-before":
		limit, err := parseSSHTime(value)
		if err != nil {
			return "", err
		}
		if now.After(limit) == (name == "valid-before") {
			return "only " + strings.TrimPrefix(name, "valid-") + " " + value, nil
		}
	default:
		return "", fmt.Errorf("%q is not an option of allowed_signers", name)
	}
	return "", nil
}

func admitsNamespace(patterns string) (admitted bool) {
	for pattern := range strings.SplitSeq(patterns, ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		// Only * and ? are special to ssh.
		if match, _ := path.Match(pattern, namespace); match && !strings.ContainsAny(pattern, `[\`) {
			if negated {
				return false
			}
			admitted = true
		}
	}
	return admitted
}

func parseSSHTime(value string) (time.Time, error) {
	zone := time.Local
	digits, utc := strings.CutSuffix(strings.ToUpper(value), "Z")
	if utc {
		zone = time.UTC
	}
	for _, layout := range []string{"20060102", "200601021504", "20060102150405"} {
		if t, err := time.ParseInLocation(layout, digits, zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time of the form YYYYMMDD[HHMM[SS]][Z]", value)
}

func (t *Trust) author(key ssh.PublicKey) (string, error) {
	id := ssh.FingerprintSHA256(key)
	why := "does not list"
	for _, signer := range t.signers {
		if !bytes.Equal(signer.key.Marshal(), key.Marshal()) {
			continue
		}
		if signer.refusal == "" {
			return strings.TrimPrefix(signer.name+", key "+id, ", "), nil
		}
		why = "allows " + signer.refusal
	}
	return "", fmt.Errorf("%s was made by key %s, which %s %s", receipt.FileSignature, id, t.path, why)
}
