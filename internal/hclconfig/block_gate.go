package hclconfig

import (
	"gatekeeper/internal/gate"
	"gatekeeper/internal/widen"
)

var gateTable = table[gate.Gate]{
	manual("host", "reference", func(g *gate.Gate) []string { return []string{g.Host.Ref()} }, widen.OnChange(),
		"`host.<provider>.<name>`. It is required if the file has several hosts").byDefault("the file's only host"),
	// Each key is judged as a gate, so all that counts here is being open.
	manual("for_each", "map or set", func(*gate.Gate) []string { return nil }, widen.OnChange().Described("a key is added or removed"),
		"It makes a gate `<name>.<key>` for each key, in which `each.key` and `each.value` are set"),
	// A task asks; it permits nothing. A new file is judged as a file read.
	manual("task", "string", func(g *gate.Gate) []string { return fileDigest(g.Task) }, widen.Never(),
		"What the agent is to do. A gate with an `agent` needs this or `task_file`"),
	manual("task_file", "string", func(g *gate.Gate) []string { return unlessZero(g.TaskFile) }, widen.Never(),
		"A file that holds the task. It reaches the agent and the evidence byte for byte").namesFile(),
	attr("attempts", countType(gate.MaxAttempts), func(g *gate.Gate) *int { return &g.Attempts }, widen.OnRise(),
		"How often the agent may [try](nightly.md#attempts) before the gate fails").or(1),
	attr("containers", boolType, func(g *gate.Gate) *bool { return &g.Containers }, widen.WhenTurnedOn(),
		"Each room gets a [container engine](containers.md) of its own, for Compose and Testcontainers").or(false),
}

// decodeGate fills in one gate. Later parts are checked against earlier ones.
func decodeGate(b *block, name string) *gate.Gate {
	g := &gate.Gate{Name: name}
	b.gate = g
	b.owner = &owner{name: name}
	b.owners[g] = b.owner
	g.Host = hostOf(b)
	gateTable.decode(b, g)
	decodeSource(b)
	decodeLimits(b)
	decodeNetwork(b)
	decodeModel(b)
	decodeEnv(b)
	decodeAgent(b)
	decodePatch(b)
	decodeTask(b)
	if g.Attempts > 1 && g.Agent == nil && !b.misspelt {
		b.errorf("attempts", "attempts needs an agent").hint("to run a check several times, use its repeat")
	}
	decodeSetups(b)
	decodeChecks(b)
	decodePolicy(b)
	decodeFingerprint(b)
	decodeAsserts(b)
	return g
}

func decodeTask(b *block) {
	if b.gate.Agent != nil || b.has("task") || b.has("task_file") {
		b.exactlyOne("the gate", "task", "task_file")
	}
	for _, name := range []string{"task", "task_file"} {
		if b.surely(name) && b.gate.Cold() && !b.misspelt {
			b.report.warnf(b.at(name), "no agent gets this task, so the gate only tests the commit").hint("add an agent block")
		}
	}
	task := b.str("task", notBlank)
	file, content, err := b.file("task_file")
	switch {
	case err != nil:
		b.errorf("task_file", "%v", err)
	case file != "" && notBlank(string(plain(content))) != nil:
		b.errorf("task_file", "the task file is empty: %s", b.str("task_file", notBlank))
	case file != "":
		b.gate.TaskFile = file
		b.gate.Task = content
	case task != "":
		b.gate.Task = []byte(task)
	}
}
