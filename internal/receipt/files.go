package receipt

import (
	"path"
	"strings"
)

// Format is the version of the evidence that this build writes.
const Format = 1

// The files of a gate's evidence.
const (
	FileReceipt          = "receipt.json"
	FileSignature        = "receipt.json.sig"
	FileGate             = "gate.json"
	FileText             = "RECEIPT.txt"
	FileTask             = "task.md"
	FilePatch            = "patch.diff"
	FileTrace            = "trace.jsonl"   // a TraceStep a line
	FileNetwork          = "network.jsonl" // a Connection a line
	FileSteps            = "steps.tsv"
	FileSent             = "files.txt" // the paths sent, one a line, Go-quoted where not plain
	FileAgentFingerprint = "fingerprint.agent.txt"
	FileProofFingerprint = "fingerprint.proof.txt"
	FileJUnit            = "junit.xml"
	FileSummary          = "summary.md"
	FileReport           = "report.html"
	FileFeedback         = "feedback.md" // what the task gained from the attempt before
	FileRecord           = "record.json" // what a resumed run needs to know of the agent's end
	DirAttempts          = "attempts"    // see [DirAttempt]
	DirEarlier           = "earlier"     // the evidence that this one was resumed from
	DirLogs              = "logs"
	DirArtifacts         = "artifacts"
	DirReports           = "reports" // the JUnit reports that the checks wrote
	DirTests             = "tests"   // see [FileTests]
)

// A run's folder holds FileJUnit and FileIndex beside its gates' folders, and
// with trials also FileSummary and FileTrials. They all carry RunReportMark near
// their start, which tells them from a user's files.
const (
	FileIndex     = "index.html"
	FileTrials    = "trials.json"
	RunReportMark = "gatekeeper-run-report"
)

// RunReports returns the names of the reports that a run's folder may hold.
func RunReports() []string { return []string{FileJUnit, FileIndex, FileSummary, FileTrials} }

// DirReportsOf returns where the evidence keeps the JUnit reports of the step with this log.
func DirReportsOf(log string) string {
	return path.Join(DirReports, strings.TrimSuffix(path.Base(log), ".log"))
}
