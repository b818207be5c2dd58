package cloud

import "gatekeeper/internal/testkit/sshhost"

// freeIP returns a loopback address: a stand-in hands out no other.
func freeIP() string { return sshhost.FreeIP() }

// Machines returns the machines that are up, unless Options.Boot made them.
func (a *API) Machines() (machines []*sshhost.Machine) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, o := range a.objects {
		if o.machine != nil {
			machines = append(machines, o.machine)
		}
	}
	return machines
}

// PowerOff stops every machine. Their servers stay in the ledger.
func (a *API) PowerOff() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, o := range a.all(Server) {
		o.state = off
		a.stop(o)
	}
}

func (a *API) boot(o *object) {
	a.after(a.options.SSHDelay, func() {
		if o.stopped {
			return
		}
		a.work.Go(func() {
			machine, halt, err := a.start(o.Address, o.UserData)
			if err != nil {
				a.t.Errorf("boot %s: %v", o.Name, err)
				return
			}
			a.mu.Lock()
			defer a.mu.Unlock()
			if o.machine, o.halt = machine, halt; o.stopped {
				a.stop(o)
			}
		})
	})
}

func (a *API) stop(o *object) {
	if o.halt != nil {
		a.work.Go(o.halt)
	}
	o.machine, o.halt, o.stopped = nil, nil, true
}

func (a *API) start(ip, userData string) (*sshhost.Machine, func(), error) {
	if a.options.Boot != nil {
		halt, err := a.options.Boot(ip, userData)
		return nil, halt, err
	}
	machine, err := sshhost.Boot(ip, userData, a.options.Machine...)
	if err != nil {
		return nil, nil, err
	}
	return machine, machine.Stop, nil
}
