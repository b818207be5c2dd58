package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/text"
	"gatekeeper/internal/widen"
)

// Kubernetes makes hosts of pods.
const Kubernetes = "kubernetes"

func init() {
	objectName := text.Form(`[a-z0-9]([a-z0-9.-]*[a-z0-9])?`, "a name in Kubernetes: use lower-case letters, digits, - and .")
	context := &Attribute{
		Name: "context", Default: "the current one", Help: "The kubeconfig's context", Widens: widen.OnChange(),
		Value: String{func(h *gate.Host) *string { return &h.Context }, text.Form(`[^\pC]+`, "the name of a context")},
	}
	namespace := &Attribute{
		Name: "namespace", Default: "the context's", Help: "The namespace of the Jobs", Widens: widen.OnChange(),
		Value: String{func(h *gate.Host) *string { return &h.Namespace }, text.Form(`[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?`, "a namespace: use lower-case letters, digits and -")},
	}
	add(Description{
		Name: Kubernetes, Isolation: gate.Container, Disposable: true, ImageEnv: true,
		SearchFlag: "also look in a Kubernetes namespace", SearchBy: []*Attribute{context, namespace},
		Settings: podSettings,
		Attributes: []*Attribute{image, prepare, namespace, context, {
			Name: "cpu", Default: "the namespace's", Help: "The pod's request and limit, such as `\"2\"` or `\"500m\"`", Widens: onLargerQuantity,
			Value: String{func(h *gate.Host) *string { return &h.CPU }, positive(`\d{1,4}(\.\d{1,3})?|\d{1,7}m`, `a number of CPUs, such as "2" or "500m"`)},
		}, {
			Name: "memory", Default: "the namespace's", Help: "The pod's request and limit, such as `\"4Gi\"`", Widens: onLargerQuantity,
			Value: String{func(h *gate.Host) *string { return &h.Memory }, positive(`\d{1,7}(\.\d{1,3})?[MGT]i?`, `a size as Kubernetes writes it, such as "4Gi" or "512Mi"`)},
		}, {
			Name: "node_selector", Help: "The labels that the pod's node must have", Widens: widen.OnLostItem(),
			Value: Map{func(h *gate.Host) *map[string]string { return &h.NodeSelector }, labelKey, labelValue},
		}, {
			Name: "tolerations", Help: "The taints that its node may have, each with `key`, `operator`, `value` and `effect`", Widens: widen.OnNewItem(),
			Value: Objects{Add: addToleration, Show: tolerations, Valid: map[string]Validator{
				"key":      labelKey,
				"operator": text.Form(`Equal|Exists`, "Equal or Exists"),
				"value":    labelValue,
				"effect":   text.Form(`NoSchedule|PreferNoSchedule|NoExecute`, "NoSchedule, PreferNoSchedule or NoExecute"),
			}},
		}, {
			Name: "runtime_class", Default: "the cluster's", Help: "The pod's RuntimeClass", Widens: widen.OnChange(),
			Value: String{func(h *gate.Host) *string { return &h.RuntimeClass }, objectName},
		}, {
			Name: "image_pull_secrets", Help: "The namespace's secrets with which the image is pulled", Widens: widen.OnNewItem(),
			Value: List{Field: func(h *gate.Host) *[]string { return &h.ImagePullSecrets }, Valid: objectName},
		}, labels},
	})
}

var onLargerQuantity = widen.Rule{When: "it rises", Within: func(before, after []string) bool {
	return quantity(after[0]) <= quantity(before[0])
}}.OrRemoval()

// quantity returns the value of a valid amount of CPU or memory.
func quantity(s string) float64 {
	units := map[string]float64{"": 1, "m": 1e-3, "M": 1e6, "G": 1e9, "T": 1e12, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40}
	digits := strings.TrimRight(s, "mMGTi")
	n, _ := strconv.ParseFloat(digits, 64)
	return n * units[s[len(digits):]]
}

// positive refuses a quantity of zero, which Kubernetes takes for no limit.
func positive(pattern, want string) Validator {
	valid := text.Form(pattern, want)
	return func(s string) error {
		if err := valid(s); err != nil || quantity(s) > 0 {
			return err
		}
		return errors.New("it must be more than zero")
	}
}

func addToleration(h *gate.Host, fields map[string]string) error {
	t := gate.Toleration{Key: fields["key"], Operator: cmp.Or(fields["operator"], "Equal"), Value: fields["value"], Effect: fields["effect"]}
	switch {
	case t.Operator == "Exists" && t.Value != "":
		return errors.New("with the operator Exists, it takes no value")
	case t.Operator == "Equal" && t.Key == "":
		return errors.New("it needs a key, or the operator Exists")
	}
	h.Tolerations = append(h.Tolerations, t)
	return nil
}

// tolerations writes each as kubectl writes a taint, with * for anything.
func tolerations(h gate.Host) (all []string) {
	for _, t := range h.Tolerations {
		value := t.Value
		if t.Operator == "Exists" {
			value = "*"
		}
		all = append(all, fmt.Sprintf("%s=%s:%s", cmp.Or(t.Key, "*"), value, cmp.Or(t.Effect, "*")))
	}
	return all
}

func podSettings(h gate.Host) (settings []string) {
	show := func(name string, values ...string) {
		if all := strings.Join(values, ", "); all != "" {
			settings = append(settings, name+" "+all)
		}
	}
	pairs := func(m map[string]string) (all []string) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			all = append(all, key+"="+m[key])
		}
		return all
	}
	show("context", h.Context)
	show("cpu", h.CPU)
	show("memory", h.Memory)
	show("node_selector", pairs(h.NodeSelector)...)
	show("tolerations", tolerations(h)...)
	show("runtime_class", h.RuntimeClass)
	show("image_pull_secrets", h.ImagePullSecrets...)
	show("labels", pairs(h.Labels)...)
	return settings
}
