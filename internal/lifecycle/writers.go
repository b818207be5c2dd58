package lifecycle

// writerFunc is a writer that cannot fail.
type writerFunc func(p []byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}

// tail keeps the last MiB or two of what it is given.
type tail []byte

func (t *tail) add(p []byte) {
	const keep = 1 << 20
	if *t = append(*t, p...); len(*t) > 2*keep {
		*t = append([]byte("[gatekeeper: the start of this log was cut]\n"), (*t)[len(*t)-keep:]...)
	}
}
