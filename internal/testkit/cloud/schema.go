package cloud

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"gatekeeper/internal/provider/catalog"
)

// SchemaVariable names the folder of the vendors' OpenAPI documents.
const SchemaVariable = "GATEKEEPER_OPENAPI"

var (
	schemaDir = os.Getenv(SchemaVariable)
	schemas   = map[string]func() (*openapi3.T, error){catalog.Hetzner: loader(catalog.Hetzner), catalog.DigitalOcean: loader(catalog.DigitalOcean)}
)

func loader(name string) func() (*openapi3.T, error) {
	return sync.OnceValues(func() (*openapi3.T, error) {
		spec, err := openapi3.NewLoader().LoadFromFile(filepath.Join(schemaDir, name+".json"))
		if err != nil {
			return nil, err
		}
		// DigitalOcean's document demands ports in every rule, but its own doctl sends none for ICMP.
		if rule := spec.Components.Schemas["firewall_rule_base"]; rule != nil {
			rule.Value.Required = []string{"protocol"}
		}
		return spec, nil
	})
}

// checkSchema checks a request and, unless status is 0, its reply.
func (a *API) checkSchema(route string, r *request, status int, header http.Header, body []byte) error {
	if schemaDir == "" || a.options.NoSchema {
		return nil
	}
	spec, err := schemas[a.Name]()
	if err != nil {
		return err
	}
	method, path, _ := strings.Cut(route, " ")
	item := spec.Paths.Value(path)
	if item == nil || item.GetOperation(method) == nil {
		return fmt.Errorf("the vendor's schema has no %s", route)
	}
	ctx := context.Background()
	input := &openapi3filter.RequestValidationInput{
		Request: r.Clone(ctx), PathParams: map[string]string{},
		Route: &routers.Route{Spec: spec, Path: path, PathItem: item, Method: method, Operation: item.GetOperation(method)},
		Options: &openapi3filter.Options{
			AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true, IncludeResponseStatus: true,
			// The SDKs send the fields that only a reply needs, empty.
			ExcludeReadOnlyValidations: true,
		},
	}
	input.Request.Body = io.NopCloser(bytes.NewReader(r.body))
	if _, parameter, ok := strings.Cut(path, "{"); ok {
		name, _, _ := strings.Cut(parameter, "}")
		input.PathParams[name] = r.PathValue(name)
	}
	if err := openapi3filter.ValidateRequest(ctx, input); err != nil || status == 0 {
		return err
	}
	return openapi3filter.ValidateResponse(ctx, &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: status, Header: header, Body: io.NopCloser(bytes.NewReader(body)), Options: input.Options,
	})
}
