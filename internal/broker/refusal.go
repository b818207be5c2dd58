package broker

import (
	"cmp"
	"net/http"
	"slices"

	"gatekeeper/internal/gate"
)

// maxRefusals is how many causes are kept for the receipt.
const maxRefusals = 5

// refusals records the requests that the broker did not pass on.
type refusals struct {
	causes []string
	// The first call of each kind that was refused.
	body, route, key *gate.Reason
}

// first returns the refusal that best explains why no call was answered, or nil.
// A refused body comes first, because that call had the right key and path.
func (r refusals) first() *gate.Reason { return cmp.Or(r.body, r.route, r.key) }

// Refusals says why requests were turned away, once for each of the first few causes.
func (b *Broker) Refusals() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.refusals.causes)
}

// refuseKey answers a request that lacks the stand-in key. Any process in the
// room can send one, so it is not listed among the causes.
func (b *Broker) refuseKey(w http.ResponseWriter, r *http.Request) {
	why := gate.Reasonf(gate.BadModel, "the key is not this run's MODEL_API_KEY").
		WithHint("have the agent send $MODEL_API_KEY as its API key")
	if _, isCall := findRoute(b.config.Model.API, r); isCall {
		b.keepFirst(&b.refusals.key, why)
	}
	b.writeError(w, http.StatusUnauthorized, why.Message)
}

// refuseRoute answers a request that is not a model call of the gate's API.
func (b *Broker) refuseRoute(w http.ResponseWriter, r *http.Request) {
	why := gate.Reasonf(gate.BadModel, "%.80q is not a model call of the %s API", r.Method+" "+r.URL.Path, b.config.Model.API).
		WithHint("set api in the model block to the API that the agent speaks, and give the agent $MODEL_BASE_URL as its base URL")
	if r.Method == http.MethodPost { // agents also probe with GET and HEAD, and do without an answer
		b.keepFirst(&b.refusals.route, why)
	}
	b.refuse(w, http.StatusNotFound, why.Message)
}

// refuseBody answers a model call that asks for something that is not allowed.
func (b *Broker) refuseBody(w http.ResponseWriter, err error) {
	why := gate.ReasonOf(err, gate.BadModel)
	why.Hint = cmp.Or(why.Hint, "change the agent's settings so that it does not send this; docs/agents.md lists what the broker passes")
	b.keepFirst(&b.refusals.body, why)
	b.refuse(w, http.StatusBadRequest, why.Message)
}

func (b *Broker) keepFirst(first **gate.Reason, why gate.Reason) {
	why.Message = "the broker refused the agent's calls to the model: " + why.Message
	b.mu.Lock()
	defer b.mu.Unlock()
	*first = cmp.Or(*first, &why)
}

func (b *Broker) refuse(w http.ResponseWriter, status int, cause string) {
	b.mu.Lock()
	if r := &b.refusals; len(r.causes) < maxRefusals && !slices.Contains(r.causes, cause) {
		r.causes = append(r.causes, cause)
	}
	b.mu.Unlock()
	b.writeError(w, status, cause)
}
