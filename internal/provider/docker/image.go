package docker

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/client"

	"gatekeeper/internal/gate"
)

// progressInterval is the least time between two reports of a pull.
const progressInterval = 2 * time.Second

// image is an image that the engine has.
type image struct {
	id     string
	digest string // the registry's; the id for an image that none served
	arch   string
}

func checkReference(name string) error {
	if _, err := reference.ParseAnyReference(name); err != nil {
		return gate.Reasonf(gate.BadConfig, "%q is not an image's name: %v", name, err).
			WithHint(`write it as "docker pull" takes it, such as "debian:13"`)
	}
	return nil
}

func (e *engine) findImage(ctx context.Context, name string) (img image, found bool, err error) {
	got, err := e.api.ImageInspect(ctx, name)
	if errdefs.IsNotFound(err) {
		return image{}, false, nil
	}
	if err != nil {
		return image{}, false, fmt.Errorf("inspect image %s: %w", name, err)
	}
	return image{id: got.ID, digest: digestOf(name, got.ID, got.RepoDigests), arch: got.Architecture}, true, nil
}

// digestOf picks the digest that pulls the same image again under this name.
func digestOf(name, id string, repoDigests []string) string {
	if _, pinned, ok := strings.Cut(name, "@"); ok {
		return pinned
	}
	wanted, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return id
	}
	for _, repoDigest := range repoDigests {
		repo, digest, _ := strings.Cut(repoDigest, "@")
		if named, err := reference.ParseNormalizedNamed(repo); err == nil && named.Name() == wanted.Name() {
			return digest
		}
	}
	return id
}

// haveImage returns the image, after pulling it if it is absent.
func (e *engine) haveImage(ctx context.Context, name string, progress func(string)) (image, error) {
	if img, found, err := e.findImage(ctx, name); found || err != nil {
		return img, err
	}
	progress("pulling " + name)
	select {
	case e.pulling <- struct{}{}:
		defer func() { <-e.pulling }()
	case <-ctx.Done():
		return image{}, fmt.Errorf("pull %s: %w", name, ctx.Err())
	}
	if img, found, err := e.findImage(ctx, name); found || err != nil {
		return img, err
	}
	if err := e.pull(ctx, name, progress); err != nil {
		return image{}, gate.Reasonf(gate.BadHost, "cannot pull %s: %v", name, err).
			WithHint(`check its name; if it needs a login, run "docker pull %s" first`, name)
	}
	img, found, err := e.findImage(ctx, name)
	if !found && err == nil {
		err = gate.Reasonf(gate.BadHost, "the engine pulled %s, yet does not have it", name).
			WithHint(`see what "docker pull %s" says`, name)
	}
	return img, err
}

func (e *engine) pull(ctx context.Context, name string, progress func(string)) error {
	reply, err := e.api.ImagePull(ctx, name, client.ImagePullOptions{})
	if err != nil {
		return err
	}
	defer reply.Close()
	layers := map[string]jsonstream.Progress{}
	var reported time.Time
	for message, err := range reply.JSONMessages(ctx) {
		switch {
		case err != nil:
			return err
		case message.Error != nil:
			return message.Error
		case message.Status == "Downloading" && message.Progress != nil:
			layers[message.ID] = *message.Progress
		case message.Status == "Download complete":
			layers[message.ID] = jsonstream.Progress{Current: layers[message.ID].Total, Total: layers[message.ID].Total}
		default:
			continue
		}
		var have, total int64
		for _, layer := range layers {
			have, total = have+layer.Current, total+layer.Total
		}
		if total > 0 && time.Since(reported) >= progressInterval {
			progress(fmt.Sprintf("pulling %s: %d of %d MB", name, have/1e6, total/1e6))
			reported = time.Now()
		}
	}
	return nil
}
