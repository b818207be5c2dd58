package gate

import (
	"strconv"
	"strings"
)

// TrialName names the n-th trial of a gate, from 1.
func TrialName(gateName string, n int) string { return gateName + "@" + strconv.Itoa(n) }

// SplitTrial undoes [TrialName]. For any other name it returns that name and zero.
func SplitTrial(name string) (gateName string, n int) {
	gateName, number, _ := strings.Cut(name, "@")
	if n, err := strconv.Atoi(number); err == nil && n > 0 && TrialName(gateName, n) == name {
		return gateName, n
	}
	return name, 0
}
