//go:build linux

package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/cloud"
	"gatekeeper/internal/testkit/model"
)

// withDebugLog sets GATEKEEPER_LOG. The function that it returns requires each
// text in the log, and returns the log.
func (p *project) withDebugLog() (holds func(texts ...string) string) {
	path := filepath.Join(p.Home, "debug.log")
	p.Env = append(p.Env, "GATEKEEPER_LOG="+path)
	return func(texts ...string) string {
		p.t.Helper()
		log, _ := os.ReadFile(path)
		for _, text := range texts {
			if !strings.Contains(string(log), text) {
				p.t.Errorf("the debug log lacks %q:\n%s", text, log)
			}
		}
		return string(log)
	}
}

func TestTheDebugLogTellsTheRunAndHoldsNoSecret(t *testing.T) {
	t.Parallel()
	const secret, password, variable, inAddress = "deploy-5f1c9a7e", "proxy-83d2b6aa", "variable-19ce77d0", "address-6b04e1f3"
	api, scripted := warmCloud(t, catalog.Hetzner, cloud.Options{NoSchema: true}), model.Start(t)
	// The check is named after the secret, to show that even a name is masked.
	p := cloudTarget(api).project(t, fmt.Sprintf(`variable "v" {}
gate "g" {
  task = "Tell all. ${var.v}"
  limits { wall_clock = "3m" }
  model {
    api      = "anthropic"
    base_url = %q
    key_env  = "ANTHROPIC_API_KEY"
  }
  agent {
    secrets = ["DEPLOY_SECRET"]
    run     = %s
  }
  check %q { run = "echo ${var.v}" }
  policy { allowed_paths = ["made"] }
}`, scripted.URL, heredoc(`env; touch made
address=${MODEL_BASE_URL#http://}; address=${address%%/*}; exec 3<>"/dev/tcp/${address%:*}/${address#*:}"
body='{"model":"m","max_tokens":9,"messages":[{"role":"user","content":"'$DEPLOY_SECRET'"}]}'
printf %b "POST /v1/messages?q=`+inAddress+` HTTP/1.1\r\nHost: m\r\nx-api-key: $MODEL_API_KEY\r\nContent-Length: ${#body}\r\n\r\n$body" >&3
head -n 1 <&3 | grep 200`), secret), nil, "proxy = true")
	p.Env = append(p.Env, "DEPLOY_SECRET="+secret, "ANTHROPIC_API_KEY="+model.Key, "HTTPS_PROXY=http://me:"+password+"@127.0.0.1:1")
	holds := p.withDebugLog()
	p.apply("--var", "v="+variable).ends()

	log := holds("command=apply", "api=cloud method=POST", "path=/v1/servers status=201", "method=DELETE", "api=model", `msg="ssh login"`,
		"msg=connect", "kind=agent", "kind=check name=*** exit=0", "verdict=pass torn_down=true")
	for _, planted := range []string{secret, password, variable, inAddress, model.Key, api.Tokens.Full, "PRIVATE KEY"} {
		if strings.Contains(log, planted) || strings.Contains(log, base64.RawStdEncoding.EncodeToString([]byte(planted))) {
			t.Errorf("the debug log holds %q:\n%s", planted, log)
		}
	}
}

func TestADebugLogThatCannotBeWrittenStopsNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"gate.hcl": checkOnly("true")})
	p.Env = append(p.Env, "GATEKEEPER_LOG="+p.Home)
	p.run("destroy").exits(0).says("warning: cannot write the debug log")
}
