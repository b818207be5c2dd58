package broker

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit/model"
)

// stalledBody counts the requests that the broker has begun to read.
type stalledBody struct {
	reading *atomic.Int32
	resume  chan struct{}
}

func (s stalledBody) Read([]byte) (int, error) {
	s.reading.Add(1)
	<-s.resume
	return 0, io.EOF
}

func TestRequestsWaitUntilTheirBodiesFitInMemory(t *testing.T) {
	const unknownLength = -1
	for length, want := range map[int64]int32{30 << 20: 2, unknownLength: 2, 1 << 20: maxInFlight, maxRequest + 1: 0} {
		synctest.Test(t, func(t *testing.T) {
			b := New(Config{Model: gate.Model{API: gate.OpenAI}})
			body := stalledBody{new(atomic.Int32), make(chan struct{})}
			for range maxInFlight {
				r := httptest.NewRequest(http.MethodPost, "/v1/chat/completions?key="+b.StandIn(), body)
				r.ContentLength = length
				go b.ServeHTTP(httptest.NewRecorder(), r)
			}
			synctest.Wait()
			if got := body.reading.Load(); got != want {
				t.Errorf("%d bodies of length %d are read at once, want %d", got, length, want)
			}
			close(body.resume)
			synctest.Wait()
			if got := body.reading.Load(); want > 0 && got != maxInFlight {
				t.Errorf("only %d bodies of length %d were ever read", got, length)
			}
			if !b.memory.TryAcquire(maxHeld) {
				t.Errorf("bodies of length %d did not give their memory back", length)
			}
			b.Close()
		})
	}
}

func TestABodyOfUnknownLengthIsRefusedAtTheLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("this is slow, and has no concurrency for the race detector to check")
	}
	b := New(Config{Model: gate.Model{API: gate.OpenAI}})
	defer b.Close()
	r := httptest.NewRequest(http.MethodPost, "/v1/chat/completions?key="+b.StandIn(), strings.NewReader(strings.Repeat(" ", maxRequest+1)))
	r.ContentLength = -1
	w := httptest.NewRecorder()
	b.ServeHTTP(w, r)
	if w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), "larger than 32 MiB") || !b.memory.TryAcquire(maxHeld) {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
}

// BenchmarkLargeCalls reports the memory that 16 calls of 30 MiB at once take.
func BenchmarkLargeCalls(b *testing.B) {
	d := open(b, model.Chat, serve(b, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		time.Sleep(200 * time.Millisecond)
		fmt.Fprint(w, `{"choices":[]}`)
	}), "", highLimits)
	body := `{"model":"m","user":"` + strings.Repeat("a", 30<<20) + `"}`
	for b.Loop() {
		var calls sync.WaitGroup
		for range maxInFlight {
			calls.Go(func() {
				if status, reply := d.send(d.post("/v1/chat/completions", body)); status != http.StatusOK {
					b.Errorf("got %d %s", status, reply)
				}
			})
		}
		calls.Wait()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	b.ReportMetric(float64(stats.Sys>>20), "peak-MiB")
}
