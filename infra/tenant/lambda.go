package tenant

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseventstargets"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"
)

// functionSpec describes one of the Lambda functions.
type functionSpec struct {
	id             string // in lower case, its directory under functions/
	description    string
	timeoutSeconds float64
	env            variables
	files          map[string]string // bundled next to the binary
	statements     statements
	needsModel     bool // with index=local, it needs the model
}

func (b *builder) addFunction(p functionSpec) (awslambda.Function, error) {
	env := p.env.merge(variables{"OTEL_EXPORTER_OTLP_ENDPOINT": b.OTLPEndpoint}).merge(b.modelSettings(p))
	if err := env.checkSize(); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "memanto-function-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir) // by then the CDK has staged its own copy
	if err := b.buildBundle(p, dir); err != nil {
		return nil, err
	}
	if err := b.bundleModel(p, dir); err != nil {
		return nil, err
	}
	logs := b.addLogGroup(p.id + "Logs")
	role := awsiam.NewRole(b.scope, new(p.id+"Role"), &awsiam.RoleProps{AssumedBy: awsiam.NewServicePrincipal(new("lambda.amazonaws.com"), nil)})
	for _, statement := range append(p.statements, b.allowLogging(logs)...) {
		role.AddToPolicy(statement)
	}
	environment := map[string]*string{}
	for name, value := range env {
		environment[name] = &value
	}
	return awslambda.NewFunction(b.scope, &p.id, &awslambda.FunctionProps{
		Description:  new("memanto-mcp " + b.Tenant + ": " + p.description),
		Runtime:      awslambda.Runtime_PROVIDED_AL2023(),
		Architecture: awslambda.Architecture_Custom(&b.Architecture, nil),
		Handler:      new("bootstrap"),
		Code:         awslambda.Code_FromAsset(&dir, nil),
		MemorySize:   jsii.Number(b.MemoryMB),
		Timeout:      awscdk.Duration_Seconds(&p.timeoutSeconds),
		Role:         role,
		LogGroup:     logs,
		Environment:  &environment,
	}), nil
}

// buildBundle builds the function reproducibly, so that a deploy without changes uploads nothing. It sets file modes
// explicitly, because Lambda runs the function as another user.
func (b *builder) buildBundle(p functionSpec, dir string) error {
	pkg := "github.com/memanto-mcp/memanto-mcp/functions/" + strings.ToLower(p.id)
	binary := filepath.Join(dir, "bootstrap")
	build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-tags=lambda.norpc", "-ldflags=-s -w", "-o", binary, pkg)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+strings.Replace(b.Architecture, "x86_64", "amd64", 1))
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, out)
	}
	// Lambda runs a function as another user, so the modes must not depend on the umask.
	for name, content := range p.files {
		file := filepath.Join(dir, name)
		if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
			return err
		}
		if err := os.Chmod(file, 0o644); err != nil {
			return err
		}
	}
	return os.Chmod(binary, 0o755)
}

// addSchedule invokes fn at a fixed rate. A failed invocation is not retried, because the next one does its work.
func (b *builder) addSchedule(id string, fn awslambda.Function, minutes float64) {
	fn.ConfigureAsyncInvoke(&awslambda.EventInvokeConfigOptions{RetryAttempts: new(0.0)})
	awsevents.NewRule(b.scope, &id, &awsevents.RuleProps{
		Schedule: awsevents.Schedule_Rate(awscdk.Duration_Minutes(&minutes)),
		Targets:  &[]awsevents.IRuleTarget{awseventstargets.NewLambdaFunction(fn, nil)},
	})
}

func suppressWildcards(fn awslambda.Function) {
	suppressRule(fn.Role().Node().FindChild(new("DefaultPolicy")), "AwsSolutions-IAM5", wildcardReason)
}
