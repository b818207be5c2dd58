package pid1

import (
	"strings"
	"testing"
)

func TestItRefusesToRunOutsideAContainer(t *testing.T) {
	if err := Run([]string{"1s"}); err == nil || !strings.Contains(err.Error(), "first process") {
		t.Errorf("got %v", err)
	}
}
