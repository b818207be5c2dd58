package cloud

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/digitalocean/godo"
)

func oceanPage[T, V any](r *request, field string, items []T, view func(T) V) reply {
	views, p := paginate(r, items, 20, 200, view)
	link := func(number int) string {
		return fmt.Sprintf("http://%s%s?page=%d&per_page=%d", r.Host, r.URL.Path, number, p.size)
	}
	var links godo.Links
	if p.last > 1 {
		links.Pages = &godo.Pages{}
		if p.number > 1 {
			links.Pages.First, links.Pages.Prev = link(1), link(p.number-1)
		}
		if p.number < p.last {
			links.Pages.Next, links.Pages.Last = link(p.number+1), link(p.last)
		}
	}
	return reply{http.StatusOK, map[string]any{field: views, "links": links, "meta": map[string]int{"total": p.total}}}
}

func oceanSizes() []godo.Size {
	size := func(slug string, hourly float64, regions ...string) godo.Size {
		return godo.Size{
			Slug: slug, Memory: 2048, Vcpus: 1, Disk: 50, Transfer: 2, Description: "Basic", Available: true,
			PriceHourly: hourly, PriceMonthly: hourly * 672, Regions: regions,
		}
	}
	gpu := size("gpu-h100x1-80gb", 3.39, "nyc3")
	gpu.GPUInfo = &godo.GPUInfo{Count: 1, Model: "nvidia_h100"}
	return []godo.Size{
		size("s-1vcpu-1gb", 0.00893, "nyc3"), size("s-1vcpu-2gb", 0.01786, "ams3", "fra1", "nyc3"),
		size("s-2vcpu-4gb", 0.03571, "ams3", "fra1", "nyc3"), gpu,
	}
}

func oceanSize(slug string) godo.Size {
	sizes := oceanSizes()
	if i := slices.IndexFunc(sizes, func(s godo.Size) bool { return s.Slug == slug }); i >= 0 {
		return sizes[i]
	}
	return godo.Size{}
}

func oceanImages() []godo.Image {
	everywhere := []string{"ams3", "fra1", "nyc3"}
	return []godo.Image{
		{ID: 1, Slug: "debian-13-x64", Distribution: "Debian", Public: true, Regions: everywhere},
		{ID: 2, Slug: "ubuntu-24-04-x64", Distribution: "Ubuntu", Public: true, Regions: everywhere},
		{ID: 3, Name: "a snapshot", Type: "snapshot", Distribution: "Debian", Regions: []string{"nyc3"}},
	}
}

func oceanImage(idOrSlug string) (godo.Image, bool) {
	for _, image := range oceanImages() {
		if image.Slug == idOrSlug || strconv.Itoa(image.ID) == idOrSlug {
			return image, true
		}
	}
	return godo.Image{}, false
}

// oceanDroplet spells out the required fields that the SDK's type leaves out when empty.
type oceanDroplet struct {
	godo.Droplet
	Locked           bool               `json:"locked"`
	Tags             []string           `json:"tags"`
	BackupIDs        [0]int             `json:"backup_ids"`
	SnapshotIDs      [0]int             `json:"snapshot_ids"`
	NextBackupWindow *godo.BackupWindow `json:"next_backup_window"`
}

func (d *digitalOcean) droplet(o *object) oceanDroplet {
	size := oceanSize(o.Type)
	view := oceanDroplet{Locked: o.state == starting, Tags: d.tags(o), Droplet: godo.Droplet{
		ID: int(o.number), Name: o.Name, Memory: size.Memory, Vcpus: size.Vcpus, Disk: size.Disk, Size: &size, SizeSlug: size.Slug,
		Status:  []string{running: "active", starting: "new", deleting: "active", off: "off"}[o.state],
		Created: longAgo.Format(time.RFC3339), Features: []string{"private_networking"}, VolumeIDs: []string{},
		Image: &godo.Image{ID: int(o.ImageID)}, Networks: &godo.Networks{},
		Region: &godo.Region{Slug: o.Location, Name: o.Location, Available: true, Sizes: []string{size.Slug}, Features: []string{"metadata"}},
	}}
	if o.state != starting {
		view.Networks.V4 = []godo.NetworkV4{{IPAddress: o.privateIP, Type: "private"}, {IPAddress: o.Address, Type: "public"}}
	}
	return view
}

func oceanKey(o *object) godo.Key {
	return godo.Key{ID: int(o.number), Name: o.Name, PublicKey: cmp.Or(o.publicKey, "ssh-ed25519 AAAA"), Fingerprint: fingerprint(o.publicKey)}
}

func oceanFirewall(o *object) godo.Firewall {
	view := godo.Firewall{ID: o.ID, Name: o.Name, Status: "succeeded", Created: longAgo.Format(time.RFC3339), PendingChanges: []godo.PendingChange{}}
	if o.state == starting {
		view.Status = "waiting"
	}
	return view
}

func oceanAction(act *action) godo.Action {
	view := godo.Action{
		ID: int(act.id), Type: act.command, Status: "in-progress", StartedAt: &godo.Timestamp{Time: act.started},
		ResourceID: int(act.server), ResourceType: "droplet",
	}
	if act.done {
		view.Status, view.CompletedAt = "completed", view.StartedAt
	}
	if act.failed {
		view.Status = "errored"
	}
	return view
}
