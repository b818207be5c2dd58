package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/testkit"
)

func TestTheShippedRoleAllowsJustWhatIsNeeded(t *testing.T) {
	file, err := os.Open(filepath.Join(testkit.ModuleRoot(t), "examples/kubernetes/namespace.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var allowed, want []string
	for documents := yaml.NewDecoder(file); ; {
		var role struct {
			Rules []struct {
				Groups           []string `yaml:"apiGroups"`
				Resources, Verbs []string
			}
		}
		if documents.Decode(&role) != nil {
			break
		}
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					allowed = append(allowed, path.Join(verb, strings.Join(rule.Groups, ","), resource))
				}
			}
		}
	}
	for _, p := range needed {
		want = append(want, path.Join(p.Verb, p.Group, p.Resource, p.Subresource))
	}
	if slices.Sort(allowed); !slices.Equal(allowed, slices.Sorted(slices.Values(want))) {
		t.Errorf("the Role allows %q, and gatekeeper needs %q", allowed, want)
	}
}

func TestAHostsPlaceComesFromTheKubeconfig(t *testing.T) {
	const server = "https://127.0.0.1:1"
	p, err := open(t, "\ufeff"+strings.ReplaceAll(kubeconfig(server), "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	for asked, want := range map[place]place{{}: {"a", "gates"}, {"b", ""}: {"b", "default"}, {"", "x"}: {"a", "x"}} {
		n, err := p.(provider.Divided).For(gate.Host{Context: asked.context, Namespace: asked.namespace})
		if err != nil || n.Account() != (provider.Account{Endpoint: server, Context: want.context, Namespace: want.namespace}) {
			t.Errorf("%v leads to %v, %v; want %v", asked, n, err, want)
		}
	}
	_, err = p.Check(t.Context(), gate.Host{Context: "c"})
	says(t, err, `no context "c"`)
	_, err = open(t, "")
	says(t, err, "no Kubernetes cluster in")
	_, err = open(t, "[")
	says(t, err, "cannot read the kubeconfig")
}

func TestCheckNamesWhatIsNotAllowedAndMakesNothing(t *testing.T) {
	s := start(t, "")
	if _, err := s.Check(t.Context(), testHost); err != nil || s.created > 0 {
		t.Fatalf("got %v, and %d Jobs", err, s.created)
	}
	s.answer = func(w http.ResponseWriter, r *http.Request) bool {
		asked, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, `{"status": {"allowed": %t}}`, !strings.Contains(string(asked), "delete"))
		return true
	}
	_, err := s.Check(t.Context(), testHost)
	says(t, err, "may not: delete jobs\n")
}

func TestTheJobEndsByItselfAndHasNoToken(t *testing.T) {
	s := start(t, running)
	if facts := s.mustCreate().Facts(); facts.Name != "p" || facts.ImageDigest != "sha256:12" {
		t.Errorf("the facts are %+v", facts)
	}
	for _, want := range []string{
		`"backoffLimit":0`, `"activeDeadlineSeconds":3`, `"ttlSecondsAfterFinished":10`, `"restartPolicy":"Never"`, `"gatekeeper-run":"run"`,
		`"automountServiceAccountToken":false`, `"privileged":false`, `"allowPrivilegeEscalation":false`, `"drop":["ALL"]`,
	} {
		if !strings.Contains(string(s.job), want) {
			t.Errorf("the Job lacks %s:\n%s", want, s.job)
		}
	}
	if listed, err := s.List(t.Context()); len(listed) != 1 || listed[0].Expires.Unix() != testClaim.Expires.Unix() {
		t.Errorf("listed %v, %v", listed, err)
	}
	if teardown := s.Destroy(t.Context(), s.claim()); !teardown.Confirmed || s.job != nil {
		t.Errorf("the teardown is %+v", teardown)
	}
}

func TestALostAnswerMakesOneJob(t *testing.T) {
	s := start(t, running)
	s.answer = func(w http.ResponseWriter, r *http.Request) bool {
		s.serve(httptest.NewRecorder(), r)
		s.answer = nil
		return refuse(w, http.StatusGatewayTimeout, "", "lost")
	}
	if s.mustCreate(); s.created != 1 || len(s.notes.Made) != 1 || !s.notes.InFlight.IsZero() {
		t.Errorf("%d Jobs were made, and the journal has %+v", s.created, s.notes)
	}
}

func TestAPodThatCannotStartIsExplainedInTheClustersWords(t *testing.T) {
	waiting := func(reason string) string {
		return `{"containerStatuses": [{"name": "host", "state": {"waiting": {"reason": "` + reason + `", "message": "its words"}}}]}`
	}
	for _, c := range []struct{ pod, warning, waitsFor, want string }{
		{pod: waiting("ErrImagePull"), want: "cannot pull debian:13: ErrImagePull: its words"},
		{pod: waiting("InvalidImageName"), want: "cannot start: InvalidImageName: its words"},
		{pod: `{"phase": "Failed", "reason": "OutOfcpu", "message": "its words"}`, want: "pod p ended: OutOfcpu: its words"},
		{pod: `{"conditions": [{"type": "PodScheduled", "status": "False", "message": "0/3 nodes"}]}`, waitsFor: "not scheduled", want: "0/3 nodes"},
		{warning: `pods "p" is forbidden: violates PodSecurity`, want: "enforce=privileged"},
		{warning: "a webhook timed out", waitsFor: "not made the pod yet", want: "a webhook timed out"},
	} {
		t.Run(c.want, func(t *testing.T) {
			s := start(t, c.pod)
			s.warning = c.warning
			_, err := s.create(c.waitsFor)
			says(t, err, c.want)
		})
	}
}

func TestAFullQuotaQueues(t *testing.T) {
	const full = "it is forbidden: exceeded quota: ten"
	for name, fill := range map[string]func(*standIn){
		"of pods": func(s *standIn) { s.warning = full },
		"of Jobs": func(s *standIn) {
			s.answer = func(w http.ResponseWriter, r *http.Request) bool {
				return r.Method == http.MethodPost && refuse(w, http.StatusForbidden, "Forbidden", full)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, "")
			fill(s)
			// With no pod of this run to wait for, the run's queue would give up at once.
			_, err := s.create("waiting for room")
			if says(t, err, "exceeded quota: ten"); errors.Is(err, provider.ErrQuota) || !s.Destroy(t.Context(), s.claim()).Confirmed {
				t.Errorf("it did not wait for other people's pods, or left its Job: %v", err)
			}
			s.admitted.add("another")
			if _, err := s.create(""); !errors.Is(err, provider.ErrQuota) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestATeardownIsConfirmedOnlyByWhatWasSeen(t *testing.T) {
	for want, spoil := range map[string]func(*standIn){
		"its pod p is not": func(s *standIn) { s.podStays = true },
		"may yet appear":   func(s *standIn) { s.job, s.notes = nil, provider.Notes{InFlight: time.Now()} },
		"no deleting": func(s *standIn) {
			s.answer = func(w http.ResponseWriter, r *http.Request) bool {
				return r.Method == http.MethodDelete && refuse(w, http.StatusForbidden, "Forbidden", "no deleting")
			}
		},
		"is not a list": func(s *standIn) {
			s.answer = func(w http.ResponseWriter, _ *http.Request) bool {
				return refuse(w, http.StatusOK, "", "a proxy's page")
			}
		},
	} {
		t.Run(want, func(t *testing.T) {
			s := start(t, running)
			s.mustCreate()
			s.change(func() { spoil(s) })
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			// Give up after a few tries.
			calls, spoilt := 0, s.answer
			s.answer = func(w http.ResponseWriter, r *http.Request) bool {
				if calls++; calls == 5 {
					cancel()
				}
				return spoilt != nil && spoilt(w, r)
			}
			teardown := s.Destroy(ctx, s.claim())
			if teardown.Confirmed || len(teardown.Left) != 1 || !strings.Contains(teardown.Actions[0].Detail, want) {
				t.Errorf("the teardown is %+v", teardown)
			}
		})
	}
}
