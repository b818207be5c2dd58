package runner

import (
	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/wire"
)

// outputs puts a command's output files together from their parts. It holds the
// runner to the limits, because the controller's memory depends on them.
type outputs struct {
	files     []gate.File
	size      int64
	overLimit bool
}

func (o *outputs) add(part wire.FilePart) {
	const most = wire.MaxOutputs + gate.MaxReport
	switch {
	case o.overLimit:
		return
	case part.Path == "":
	case part.Size < 0 || part.Size > most-o.size || len(o.files) == 2*wire.MaxOutputFiles:
		o.overLimit = true
		return
	default:
		o.size += part.Size
		o.files = append(o.files, gate.File{Path: part.Path, Mode: part.Mode, Data: make([]byte, 0, part.Size)})
	}
	if len(o.files) == 0 {
		o.overLimit = true
		return
	}
	data := &o.files[len(o.files)-1].Data
	if o.overLimit = len(part.Data) > cap(*data)-len(*data); !o.overLimit {
		*data = append(*data, part.Data...)
	}
}

// complete adds the files to exit, unless some could not be read.
func (o *outputs) complete(exit wire.Exit) wire.Exit {
	if o.overLimit && exit.OutputProblem == "" {
		exit.OutputProblem = "the runner sent more than the limit"
	}
	if exit.OutputProblem == "" {
		exit.Outputs = o.files
	}
	return exit
}
