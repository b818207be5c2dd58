package kubernetes

import (
	"strings"

	"gatekeeper/internal/gate"
)

// These types have the fields of the API's objects that gatekeeper sets or reads.

type metadata struct {
	Name        string            `json:"name,omitempty"`
	UID         string            `json:"uid,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Deleted     string            `json:"deletionTimestamp,omitempty"`
}

type job struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   metadata `json:"metadata"`
	Spec       jobSpec  `json:"spec"`
}

type jobSpec struct {
	BackoffLimit            int   `json:"backoffLimit"`
	ActiveDeadlineSeconds   int64 `json:"activeDeadlineSeconds"`
	TTLSecondsAfterFinished int64 `json:"ttlSecondsAfterFinished"`
	Template                pod   `json:"template"`
}

type pod struct {
	Metadata metadata  `json:"metadata"`
	Spec     podSpec   `json:"spec"`
	Status   podStatus `json:"status,omitzero"`
}

type podSpec struct {
	Containers                    []container       `json:"containers"`
	RestartPolicy                 string            `json:"restartPolicy"`
	TerminationGracePeriodSeconds int               `json:"terminationGracePeriodSeconds"`
	AutomountServiceAccountToken  bool              `json:"automountServiceAccountToken"`
	EnableServiceLinks            bool              `json:"enableServiceLinks"`
	NodeSelector                  map[string]string `json:"nodeSelector"`
	Tolerations                   []gate.Toleration `json:"tolerations,omitempty"`
	RuntimeClassName              string            `json:"runtimeClassName,omitempty"`
	ImagePullSecrets              []named           `json:"imagePullSecrets,omitempty"`
}

type named struct {
	Name string `json:"name"`
}

type container struct {
	Name            string          `json:"name"`
	Image           string          `json:"image"`
	Command         []string        `json:"command"`
	WorkingDir      string          `json:"workingDir"`
	Resources       resources       `json:"resources"`
	SecurityContext securityContext `json:"securityContext"`
}

type resources struct {
	Requests amounts `json:"requests"`
	Limits   amounts `json:"limits"`
}

type amounts struct {
	CPU    string `json:"cpu,omitempty"`
	Memory string `json:"memory,omitempty"`
}

type securityContext struct {
	Privileged               bool         `json:"privileged"`
	AllowPrivilegeEscalation bool         `json:"allowPrivilegeEscalation"`
	RunAsUser                int          `json:"runAsUser"`
	RunAsGroup               int          `json:"runAsGroup"`
	Capabilities             capabilities `json:"capabilities"`
	SeccompProfile           profile      `json:"seccompProfile"`
	AppArmorProfile          profile      `json:"appArmorProfile"`
}

type capabilities struct {
	Drop []string `json:"drop"`
	Add  []string `json:"add"`
}

type profile struct {
	Type string `json:"type"`
}

// words are the cluster's account of a state.
type words struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func (w words) String() string { return strings.Trim(w.Reason+": "+w.Message, ": ") }

type podStatus struct {
	words
	Phase             string            `json:"phase"`
	Conditions        []condition       `json:"conditions"`
	ContainerStatuses []containerStatus `json:"containerStatuses"`
}

type condition struct {
	words
	Type   string `json:"type"`
	Status string `json:"status"`
}

type containerStatus struct {
	Name    string `json:"name"`
	ImageID string `json:"imageID"`
	State   struct {
		Waiting    words     `json:"waiting"`
		Running    *struct{} `json:"running"`
		Terminated *words    `json:"terminated"`
	} `json:"state"`
}

type event struct {
	words
	LastTimestamp string `json:"lastTimestamp"` // in UTC, so it sorts as text
}

type deleteOptions struct {
	PropagationPolicy string   `json:"propagationPolicy"`
	Preconditions     metadata `json:"preconditions"`
}

// accessReview asks whether the caller may do something.
type accessReview struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		ResourceAttributes permission `json:"resourceAttributes"`
	} `json:"spec"`
	Status struct {
		Allowed bool `json:"allowed"`
	} `json:"status,omitzero"`
}

type permission struct {
	Namespace   string `json:"namespace"`
	Verb        string `json:"verb"`
	Group       string `json:"group"`
	Resource    string `json:"resource"`
	Subresource string `json:"subresource"`
}

// container returns the state of gatekeeper's container. A webhook may have added others.
func (p *pod) container() containerStatus {
	for _, c := range p.Status.ContainerStatuses {
		if c.Name == containerName {
			return c
		}
	}
	return containerStatus{}
}

// condition returns the words of a condition, if it has this status.
func (p *pod) condition(name, status string) string {
	for _, c := range p.Status.Conditions {
		if c.Type == name && c.Status == status {
			return c.String()
		}
	}
	return ""
}

// end says why a pod has ended or is about to. It is empty for one that goes on.
func (p *pod) end() string {
	disruption, ended := p.condition("DisruptionTarget", "True"), p.container().State.Terminated
	switch {
	case p.Status.Phase == "Failed" && p.Status.Reason != "":
		return "ended: " + p.Status.String()
	case disruption != "" && (p.Metadata.Deleted != "" || ended != nil):
		return "was evicted: " + disruption
	case p.Metadata.Deleted != "":
		return wasDeleted
	case ended != nil:
		return "ended: " + ended.String()
	case p.Status.Phase == "Failed" || p.Status.Phase == "Succeeded":
		return "ended"
	}
	return ""
}

const (
	wasDeleted = "was deleted"
	// endedByItself is the end of a pod whose runner has exited. Its own last words say more.
	endedByItself = "ended: Completed"
	// endedForMemory starts the end of a pod that the kernel killed for its memory.
	endedForMemory = "ended: OOMKilled"
)
