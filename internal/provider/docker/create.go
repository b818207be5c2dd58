package docker

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner/pid1"
)

const (
	kindContainer = "container"
	// runnerName is the runner's file, in the container's root folder.
	runnerName = ".gatekeeper-runner"
	// createGrace is how long an interrupted create is given to answer, which
	// is quicker than proving that it made nothing.
	createGrace = 3 * time.Second
)

func (e *engine) Create(ctx context.Context, req provider.Request) (provider.Host, error) {
	_, runner, err := e.platform(ctx)
	if err != nil {
		return nil, err
	}
	img, err := e.haveImage(ctx, req.Host.Image, req.Progress)
	if err != nil {
		return nil, err
	}
	id, err := e.createContainer(ctx, req, img)
	if err != nil {
		return nil, fmt.Errorf("create container %s: %w", req.Name, err)
	}
	if err := e.copyRunner(ctx, id, runner); err != nil {
		return nil, fmt.Errorf("copy the runner into container %s: %w", req.Name, err)
	}
	return &host{api: e.api, id: id, facts: receipt.HostFacts{
		Provider: catalog.Docker, Isolation: gate.Container, Name: req.Name, ID: shortID(id),
		Arch: img.arch, Image: req.Host.Image, ImageDigest: img.digest, Shared: req.Host.Shared,
	}}, nil
}

func (e *engine) createContainer(ctx context.Context, req provider.Request, img image) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if err := req.Note(provider.Notes{InFlight: time.Now()}); err != nil {
		return "", err
	}
	call, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(createGrace, cancel) })()
	made, err := e.api.ContainerCreate(call, containerOptions(req.Claim, img.id))
	switch {
	case err == nil:
		return made.ID, req.Note(provider.Notes{Made: []provider.Resource{
			{Kind: kindContainer, ID: shortID(made.ID), Name: req.Name, Run: req.Run, Expires: req.Expires},
		}})
	case errdefs.IsInvalidArgument(err), errdefs.IsNotFound(err), errdefs.IsPermissionDenied(err):
		return "", errors.Join(err, req.Note(provider.Notes{})) // a refusal made nothing
	}
	return "", err
}

func containerOptions(claim provider.Claim, imageID string) client.ContainerCreateOptions {
	// A lifetime, not a date: the engine's clock need not agree with ours.
	lifetime := time.Until(claim.Expires).Round(time.Second)
	return client.ContainerCreateOptions{
		Name: claim.Name,
		Config: &container.Config{
			Image: imageID,
			Labels: map[string]string{
				provider.LabelRun:     claim.Run,
				provider.LabelExpires: strconv.FormatInt(claim.Expires.Unix(), 10),
			},
			Entrypoint:  []string{"/" + runnerName},
			Cmd:         []string{pid1.Command, "--", lifetime.String()},
			User:        "0:0",
			WorkingDir:  "/",
			Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
			// The runner's input ends when ours does.
			OpenStdin: true, StdinOnce: true,
			AttachStdin: true, AttachStdout: true, AttachStderr: true,
		},
		HostConfig: &container.HostConfig{
			AutoRemove: true,
			Init:       new(false),
			// The stream holds source and secrets.
			LogConfig: container.LogConfig{Type: "none"},
			CapDrop:   []string{"ALL"},
			CapAdd:    provider.RunnerCapabilities(),
			// The default AppArmor and SELinux profiles refuse every mount. Docker from
			// the snap cannot start a container with no-new-privileges, so rooms set that themselves.
			SecurityOpt: []string{"apparmor=unconfined", "label=disable"},
			// A rootless engine's kernel refuses a room its own /proc while part
			// of the container's is covered. SYS_ADMIN could uncover it anyway.
			MaskedPaths: []string{}, ReadonlyPaths: []string{},
		},
	}
}

func (e *engine) copyRunner(ctx context.Context, id, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	archive, feed := io.Pipe()
	defer archive.Close()
	go func() {
		w := tar.NewWriter(feed)
		err := w.WriteHeader(&tar.Header{Name: runnerName, Mode: 0o755, Size: info.Size(), ModTime: info.ModTime()})
		if err == nil {
			_, err = io.Copy(w, file)
		}
		if err == nil {
			err = w.Close()
		}
		feed.CloseWithError(err)
	}()
	_, err = e.api.CopyToContainer(ctx, id, client.CopyToContainerOptions{DestinationPath: "/", Content: archive})
	return err
}

// shortID is a container's id as "docker ps" shows it.
func shortID(id string) string { return id[:min(len(id), 12)] }
