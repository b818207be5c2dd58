package broker

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"gatekeeper/internal/gate"
)

// failure is a call that the endpoint did not serve.
type failure struct {
	status int    // zero if there was none
	what   string // ends the sentence "the model at HOST"
	body   string // the endpoint's error, with its codes
}

// errorReply is the failure of a call that was answered with an HTTP error.
func (e *endpoint) errorReply(status int, body []byte) failure {
	what := fmt.Sprintf("answered %d: %.300s", status, e.mask.String(errorMessage(body)))
	return failure{status: status, what: what, body: string(body)}
}

// says reports whether the endpoint's error holds one of some lower-case phrases.
func (f failure) says(phrases ...string) bool {
	body := strings.ToLower(f.body)
	for _, phrase := range phrases {
		if strings.Contains(body, phrase) {
			return true
		}
	}
	return false
}

// refusedKey is also true of Gemini's refusal, which is a 400.
func (f failure) refusedKey() bool {
	return f.status == http.StatusUnauthorized || f.says("api key not valid", "api key expired")
}

// needsFunds cannot go by the status. Anthropic answers 400, and OpenAI and
// Gemini answer the 429 that also stands for a rate limit.
func (f failure) needsFunds() bool {
	return f.status == http.StatusPaymentRequired || f.says(
		"credit balance is too low", "api usage limits", // Anthropic
		"insufficient_quota", "credit_balance_exhausted", "spend_limit_", "billing_hard_limit_reached", "billing_not_active", // OpenAI
		"prepayment credits are depleted", "spending cap", // Gemini
	)
}

// reason says what went wrong, and what the operator can do about it.
func (e *endpoint) reason(f failure) gate.Reason {
	where := e.model.BaseURL
	if u, err := url.Parse(where); err == nil {
		where = u.Host
	}
	reason := gate.Reasonf(gate.BadModel, "the model at %s %s", where, e.mask.String(f.what))
	switch {
	case f.needsFunds():
		return reason.WithHint("the account needs funds, or a higher spending limit: see the vendor's billing page")
	case f.says("anthropic-workspace-id"):
		return reason.WithHint(`name the key's workspace in the model block: headers = { anthropic-workspace-id = "wrkspc_…" }`)
	case f.refusedKey() && e.key == "":
		return reason.WithHint("no key was sent: name the variable that holds one in model.key_env")
	case f.refusedKey() && !e.sendsBearer() && where != "api.anthropic.com" && where != "generativelanguage.googleapis.com":
		return reason.WithHint(`check the key in %s; if this endpoint takes only bearer tokens, add auth = "bearer" to the model block`, e.model.KeyEnv)
	case f.refusedKey() || f.status == http.StatusForbidden:
		return reason.WithHint("check the key in %s, and its account", e.model.KeyEnv)
	case f.status == http.StatusBadRequest && f.says("max_completion_tokens"):
		return reason.WithHint("this model refuses the max_tokens that the agent sends; docs/agents.md says how to use such a model through Azure or a gateway")
	case f.status == http.StatusTooManyRequests || f.status >= 500:
		return reason.WithHint("run the gate again later; apply --resume EVIDENCE keeps what is done")
	case f.status == 0:
		return reason.WithHint("check model.base_url; it is dialled from this machine, not from the host")
	}
	return reason.WithHint("if it is not a passing fault, check model.api, model.name and model.base_url, which ends in /v1 for openai and before it for the others")
}
