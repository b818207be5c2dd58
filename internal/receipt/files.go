package receipt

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
	DirLogs              = "logs"
	DirArtifacts         = "artifacts"
	DirReports           = "reports" // the JUnit reports that the checks wrote
	DirTests             = "tests"   // see [FileTests]
)

// A run's folder holds FileJUnit and FileIndex beside its gates' folders. Both
// carry RunReportMark near their start, which tells them from a user's files.
const (
	FileIndex     = "index.html"
	RunReportMark = "gatekeeper-run-report"
)
