package kubernetes

import (
	_ "embed"
	"fmt"
	"maps"
	"strconv"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
)

const (
	containerName = "host"
	// runnerPath is the runner's file in the pod.
	runnerPath = "/.gatekeeper-runner"
	// keepFinished is how long a Job outlives its pod, so that the cause of its end can be read.
	keepFinished = 10 * time.Second
	// startGrace is how long a pod may be without a runner.
	startGrace = 5 * time.Second
)

//go:embed pod.sh
var podScript string

// newJob returns a host's Job. Whoever may read the namespace sees it, so it
// holds only the host's settings and the marks by which leftovers are found.
func newJob(claim provider.Claim, host gate.Host) job {
	labels := map[string]string{}
	maps.Copy(labels, host.Labels)
	labels[provider.LabelRun] = claim.Run
	labels[provider.LabelExpires] = strconv.FormatInt(claim.Expires.Unix(), 10)
	return job{
		APIVersion: "batch/v1", Kind: "Job", Metadata: metadata{Name: claim.Name, Labels: labels},
		Spec: jobSpec{
			BackoffLimit: 0, // A second pod would have nobody to talk to.
			// A lifetime, not a date: the cluster's clock need not agree with ours.
			ActiveDeadlineSeconds:   seconds(time.Until(claim.Expires)),
			TTLSecondsAfterFinished: seconds(keepFinished),
			Template: pod{
				Metadata: metadata{Labels: labels, Annotations: map[string]string{
					// An autoscaler should not end a run to save a node.
					"cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
					"karpenter.sh/do-not-disrupt":                    "true",
				}},
				Spec: newPodSpec(host),
			},
		},
	}
}

func newPodSpec(host gate.Host) podSpec {
	size := amounts{CPU: host.CPU, Memory: host.Memory}
	patience := seconds(host.BootTimeout.Std())
	// A runner that loses its connection just as it starts is replaced by the next connection's.
	grace := seconds(startGrace + host.Reconnect.Std())
	spec := podSpec{
		RestartPolicy: "Never",
		// With zero, the API would forget the pod before its node had stopped it.
		TerminationGracePeriodSeconds: 1,
		AutomountServiceAccountToken:  false,
		EnableServiceLinks:            false,
		NodeSelector:                  map[string]string{"kubernetes.io/os": "linux"},
		Tolerations:                   host.Tolerations,
		RuntimeClassName:              host.RuntimeClass,
		Containers: []container{{
			Name: containerName, Image: host.Image, WorkingDir: "/",
			Command:   []string{"/bin/sh", "-c", podScript, "gatekeeper", runnerPath, fmt.Sprint(patience), fmt.Sprint(grace)},
			Resources: resources{Requests: size, Limits: size},
			SecurityContext: securityContext{
				RunAsUser: 0, RunAsGroup: 0, Privileged: false, AllowPrivilegeEscalation: false,
				Capabilities:   capabilities{Drop: []string{"ALL"}, Add: provider.RunnerCapabilities()},
				SeccompProfile: profile{"RuntimeDefault"},
				// The default AppArmor profile refuses every mount.
				AppArmorProfile: profile{"Unconfined"},
			},
		}},
	}
	maps.Copy(spec.NodeSelector, host.NodeSelector)
	for _, name := range host.ImagePullSecrets {
		spec.ImagePullSecrets = append(spec.ImagePullSecrets, named{name})
	}
	return spec
}

// seconds rounds up, to at least one.
func seconds(d time.Duration) int64 { return max(1, int64((d+time.Second-1)/time.Second)) }
