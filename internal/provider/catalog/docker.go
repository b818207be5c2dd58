package catalog

import "gatekeeper/internal/gate"

// Docker makes hosts of containers.
const Docker = "docker"

func init() {
	add(Description{
		Name: Docker, Isolation: gate.Container, Disposable: true, ImageEnv: true,
		SearchFlag: "also look in the Docker engine",
		Attributes: []*Attribute{image, prepare},
	})
}
