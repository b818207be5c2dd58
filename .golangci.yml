version: "2"
run:
  build-tags: [containers, install, kubernetes, live, vm]
  allow-parallel-runners: true
linters:
  default: standard
  enable: [depguard, errorlint, misspell, unconvert, copyloopvar, nolintlint]
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      # These rules hold the import directions. An entry also covers the packages
      # below it, unless it ends in $. Tests may import anything.
      rules:
        gate:
          files: ["**/internal/gate/*.go", "!$test"]
          deny:
            - {pkg: gatekeeper/, desc: gate imports nothing of ours}
        receipt:
          files: ["**/internal/receipt/*.go", "!$test"]
          list-mode: lax
          allow: [gatekeeper/internal/gate$]
          deny:
            - {pkg: gatekeeper/, desc: receipt imports only gate}
        debuglog:
          files: ["**/internal/debuglog/*.go", "!$test"]
          list-mode: lax
          allow: [gatekeeper/internal/redact$]
          deny:
            - {pkg: gatekeeper/, desc: debuglog imports only redact so that any package can log}
        pure:
          files:
            - "**/internal/{plan,record,verdict,policy,testreport,framework,shellmatch,fingerprint,trials}/**"
            - "!$test"
          deny:
            - {pkg: gatekeeper/internal/lifecycle, desc: &pure a pure package works on the data that it is given}
            - {pkg: gatekeeper/internal/runner, desc: *pure}
            - {pkg: gatekeeper/internal/provider, desc: *pure}
            - {pkg: gatekeeper/internal/source, desc: *pure}
            - {pkg: gatekeeper/internal/git, desc: *pure}
            - {pkg: gatekeeper/internal/evidence, desc: *pure}
            - {pkg: gatekeeper/internal/view, desc: *pure}
            - {pkg: gatekeeper/internal/hclconfig, desc: *pure}
            - {pkg: net$, desc: *pure}
            - {pkg: net/http, desc: *pure}
            - {pkg: os/exec, desc: *pure}
        catalog:
          files: ["**/internal/{provider/catalog,hclconfig}/**", "!$test"]
          list-mode: lax
          allow: [gatekeeper/internal/provider/catalog$]
          deny:
            - {pkg: gatekeeper/internal/provider, desc: reading a gate file needs no provider's code or SDK}
        kubernetes:
          files: [$all]
          deny:
            - {pkg: k8s.io/api/, desc: &kubernetes the API's generated types are slow to compile and would double the program}
            - {pkg: k8s.io/client-go/kubernetes, desc: *kubernetes}
            - {pkg: k8s.io/client-go/tools/remotecommand, desc: *kubernetes}
        hcl:
          files: [$all, "!**/internal/hclconfig/**", "!**/internal/scaffold/**", "!$test"]
          deny:
            - {pkg: github.com/hashicorp/hcl, desc: &hcl only hclconfig reads HCL}
            - {pkg: github.com/zclconf/go-cty, desc: *hcl}
        revision:
          files: ["**/internal/revision/**", "!$test"]
          list-mode: lax
          allow: [gatekeeper/internal/gate$, gatekeeper/internal/git$, gatekeeper/internal/hclconfig$]
          deny:
            - {pkg: gatekeeper/, desc: revision only joins git to hclconfig}
        scaffold:
          files: ["**/internal/scaffold/**", "!$test"]
          list-mode: lax
          allow: [github.com/hashicorp/hcl/v2/hclwrite$]
          deny:
            - {pkg: github.com/hashicorp/hcl, desc: scaffold only writes HCL}
        lifecycle:
          files: ["**/internal/lifecycle/**", "!$test"]
          deny:
            - {pkg: gatekeeper/internal/view, desc: &lifecycle lifecycle takes gates and returns what happened}
            - {pkg: gatekeeper/internal/evidence, desc: *lifecycle}
            - {pkg: gatekeeper/internal/hclconfig, desc: *lifecycle}
        resume:
          files: ["**/internal/resume/**", "!$test"]
          deny:
            - {pkg: gatekeeper/internal/lifecycle, desc: &resume resume reads evidence and runs nothing}
            - {pkg: gatekeeper/internal/view, desc: *resume}
            - {pkg: gatekeeper/internal/hclconfig, desc: *resume}
        readers:
          files: ["**/internal/{publish,attest,history}/**", "!$test"]
          deny:
            - {pkg: gatekeeper/internal/lifecycle, desc: &readers these work from evidence alone and print nothing}
            - {pkg: gatekeeper/internal/hclconfig, desc: *readers}
            - {pkg: gatekeeper/internal/view, desc: *readers}
        credential:
          files: ["**/internal/{hclconfig,runner,provider}/**", "!$test"]
          deny:
            - {pkg: gatekeeper/internal/credential, desc: only a flag may name a program to run on the operator's machine}
        runner:
          files: ["**/internal/runner/**", "**/cmd/gatekeeper-runner/**", "!$test"]
          deny:
            - {pkg: gatekeeper/internal/lifecycle, desc: &runner the runner is uploaded to hosts and must stay small}
            - {pkg: gatekeeper/internal/view, desc: *runner}
            - {pkg: gatekeeper/internal/hclconfig, desc: *runner}
            - {pkg: gatekeeper/internal/provider/, desc: *runner}
            - {pkg: github.com/hetznercloud, desc: *runner}
            - {pkg: github.com/digitalocean, desc: *runner}
            - {pkg: github.com/moby/moby, desc: *runner}
            - {pkg: github.com/aws, desc: *runner}
            - {pkg: k8s.io, desc: *runner}
        testkit:
          files: [$all, "!**/internal/testkit/**", "!**/bench/**", "!$test"]
          deny:
            - {pkg: gatekeeper/internal/testkit, desc: only tests and benchmarks import testkit}
