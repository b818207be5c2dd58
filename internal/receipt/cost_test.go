package receipt

import (
	"testing"
	"time"

	"gatekeeper/internal/gate"
)

func TestAHostCostsWhatItsCloudBills(t *testing.T) {
	byTheHour, byTheSecond := Billing{Unit: time.Hour}, Billing{Unit: time.Second, Least: 0.01}
	for _, c := range []struct {
		billing Billing
		lived   time.Duration
		gates   int
		want    float64
	}{
		{byTheHour, 3 * time.Minute, 1, 0.6},
		{byTheHour, time.Hour, 1, 0.6},
		{byTheHour, time.Hour + time.Millisecond, 4, 0.3},
		{byTheSecond, 3 * time.Minute, 1, 0.03},
		{byTheSecond, time.Second, 1, 0.01},
	} {
		if got := NewPrice("EUR", 0.6, c.billing, time.Hour).Share(c.lived, c.gates); got.Amount != c.want || got.Currency != "EUR" {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestTheModelsCostAddsUp(t *testing.T) {
	var cost Cost
	if cost.AddModel(nil, gate.Usage{Input: 1}); cost.Model != nil {
		t.Errorf("with no price, the cost is %+v", cost.Model)
	}
	price := &gate.Price{Input: 2, Output: 10, CachedInput: 0.2, CacheWrite: gate.CacheWritePrice(2)}
	cost.AddModel(price, gate.Usage{Input: 1e6, Output: 1e5, CachedInput: 1e6})
	cost.AddModel(price, gate.Usage{CacheWrite: 1e6, LongCacheWrite: 1e6, Estimated: 1})
	if cost.Model.Amount != 9.7 || cost.Model.Estimated != 1 {
		t.Errorf("got %+v", cost.Model)
	}
}
