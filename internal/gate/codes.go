package gate

// Code is the stable name of a reason or a warning. Every code is a row of the
// table below, which also says what it does to the verdict.
type Code string

// These reasons say that the change is at fault.
var (
	CheckFailed      = define("check_failed", Fail)
	TestsTampered    = define("tests_tampered", Fail)
	NoRegressionTest = define("no_regression_test", Fail)
	SetupFailed      = define("setup_failed", Fail)
	AgentFailed      = define("agent_failed", Fail)
	PatchRejected    = define("patch_rejected", Fail)
	WallClock        = define("wall_clock", Fail)
	StepLimit        = define("step_limit", Fail)
	TokenLimit       = define("token_limit", Fail)
	CostLimit        = define("cost_limit", Fail)
	ResourceLimit    = define("resource_limit", Fail)
	SecretInPatch    = define("secret_in_patch", Fail)
	UnportableChange = define("unportable_change", Fail)
	Drifted          = define("drift", Fail)
	AssertFailed     = define("assert_failed", Fail)
	PathNotAllowed   = define("path_not_allowed", Fail)
	PathForbidden    = define("path_forbidden", Fail)
	NoChange         = define("no_change", Fail)
	NoTrace          = define("no_trace", Fail)
	IdentityFile     = define("identity_file", Fail)
	BannedCommand    = define("banned_command", Fail)
	ServerLeft       = define("server_left", Fail)
	SandboxPath      = define("sandbox_path", Fail)
)

// These reasons say that gatekeeper could not tell.
var (
	BadConfig      = define("config", Blocked)
	BadSource      = define("source", Blocked)
	BadHost        = define("host", Blocked)
	Unreachable    = define("unreachable", Blocked)
	ConnectionLost = define("connection_lost", Blocked)
	Interrupted    = define("interrupted", Blocked)
	SetupBlocked   = define("setup_blocked", Blocked)
	AgentMissing   = define("agent_missing", Blocked)
	NotRed         = define("not_red", Blocked)
	BadModel       = define("model", Blocked)
	BadCredential  = define("credential", Blocked)
	Flaky          = define("flaky", Blocked)
	NoChecks       = define("no_checks", Blocked)
	Unfinished     = define("unfinished", Blocked)
)

// These are only ever warnings. A reason's code may be given as a warning too.
var (
	Uncommitted     = define("uncommitted", Pass)
	LFSPointers     = define("lfs_pointers", Pass)
	UnusedExclude   = define("unused_exclude", Pass)
	UnusedFallback  = define("unused_fallback", Pass)
	EmptyForEach    = define("empty_for_each", Pass)
	IgnoredFiles    = define("ignored_files", Pass)
	SetupInPatch    = define("setup_in_patch", Pass)
	ArtifactsLost   = define("artifacts", Pass)
	CheckoutChanged = define("checkout_changed", Pass)
	TestsChanged    = define("tests_changed", Pass)
	TestsNotPinned  = define("tests_not_pinned", Pass)
	HiddenFailures  = define("hidden_failures", Pass)
	NoCanary        = define("no_canary", Pass)
	ExitCodeOnly    = define("exit_code_only", Pass)
	CacheUnused     = define("cache", Pass)
	AgentUnfinished = define("agent_unfinished", Pass)
	DirectDial      = define("direct_dial", Pass)
	ModelSilent     = define("model_silent", Pass)
	ModelRefused    = define("model_refused", Pass)
	NoSecondOpinion = define("second_opinion", Pass)
	BadFingerprint  = define("fingerprint", Pass)
	LogLost         = define("evidence", Pass)
	ScratchLeft     = define("scratch", Pass)
	Leftover        = define("leftover", Pass)
	LeftoverRemoved = define("leftover_removed", Pass)
)

var verdicts = map[Code]Verdict{}

func define(code Code, verdict Verdict) Code {
	verdicts[code] = verdict
	return code
}

// Verdict is what a reason with this code makes of a gate. No reason lets a
// gate pass: a code that does not blame the change blocks it.
func (c Code) Verdict() Verdict {
	if verdicts[c] == Fail {
		return Fail
	}
	return Blocked
}

// Known reports whether this build has the code. A newer build's receipt may
// hold others.
func (c Code) Known() bool {
	_, ok := verdicts[c]
	return ok
}
