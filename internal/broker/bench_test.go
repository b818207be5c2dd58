package broker

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"gatekeeper/internal/testkit/model"
)

// BenchmarkEvent times an event from the endpoint's write to the client's
// read, on loopback, with and without the broker between them. The endpoint
// sends each event only after the one before it has been read.
func BenchmarkEvent(b *testing.B) {
	for _, f := range []model.Format{model.Anthropic, model.Responses, model.Chat, model.Gemini} {
		b.Run(string(f), func(b *testing.B) {
			events := model.Reply{
				Text:  strings.Repeat("some words here ", 50),
				Calls: []model.Tool{{Name: "bash", Input: `{"command":"` + strings.Repeat("go test ./... && ", 40) + `true"}`}},
			}.Events(f)
			sent, got := make(chan time.Time, 1), make(chan struct{})
			endpoint := serve(b, func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				w.Header().Set("Content-Type", "text/event-stream")
				for _, event := range events {
					sent <- time.Now()
					fmt.Fprint(w, event)
					_ = http.NewResponseController(w).Flush()
					<-got
				}
			})
			d := open(b, f, endpoint, model.Key, highLimits)
			measure := func(r *http.Request, took *[]time.Duration) {
				resp, err := d.server.Client().Do(r)
				if err != nil {
					b.Fatal(err)
				}
				defer resp.Body.Close()
				in := bufio.NewReader(resp.Body)
				for _, event := range events {
					if _, err := in.Discard(len(event)); err != nil {
						b.Fatal(err)
					}
					*took = append(*took, time.Since(<-sent))
					got <- struct{}{}
				}
				_, _ = io.Copy(io.Discard, in)
			}
			var direct, brokered []time.Duration
			for b.Loop() {
				measure(d.request(true), &brokered)
				r := d.request(true)
				r.URL.Host = strings.TrimPrefix(endpoint, "http://")
				measure(r, &direct)
			}
			slices.Sort(direct)
			slices.Sort(brokered)
			b.ReportMetric(0, "ns/op")
			for _, percentile := range []int{50, 99} {
				i := len(direct) * percentile / 100
				b.ReportMetric(float64(brokered[i]-direct[i])/1e3, fmt.Sprintf("added-µs-p%d", percentile))
			}
		})
	}
}

// heapOverTurns returns the live heap after 100 and after 1,000 turns, each a
// request of 64 KiB and a streamed reply with a tool call of 2 KiB.
func heapOverTurns(t testing.TB) (early, late uint64) {
	stream := strings.Join(model.Reply{Piece: 256, Calls: []model.Tool{{Name: "bash", Input: `{"command":"echo ` + strings.Repeat("a", 2<<10) + `"}`}}}.Events(model.Responses), "")
	d := open(t, model.Responses, serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, stream)
	}), model.Key, highLimits)
	request := `{"model":"m","input":"` + strings.Repeat("a", 64<<10) + `"}`
	after := func(turns int) uint64 {
		for range turns {
			if status, body := d.send(d.post("/v1/responses", request)); status != 200 || body != stream {
				t.Fatalf("got %d %s", status, body)
			}
		}
		runtime.GC()
		runtime.GC() // the second empties the pools
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	return after(100), after(900)
}

func BenchmarkMemory(b *testing.B) {
	for b.Loop() {
		early, late := heapOverTurns(b)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(early>>10), "KiB-at-100-turns")
		b.ReportMetric(float64(late>>10), "KiB-at-1000-turns")
	}
}

func TestMemoryIsFlat(t *testing.T) {
	if testing.Short() {
		t.Skip("this takes minutes under the race detector")
	}
	// Keeping only each turn's call would add 1.8 MiB.
	if early, late := heapOverTurns(t); late > early+512<<10 {
		t.Errorf("the heap grew from %d to %d bytes", early, late)
	}
}
