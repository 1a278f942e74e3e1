// Command infra is the CDK app: `npx cdk deploy -c tenant=acme`. docs/deploy.md lists its settings.
package main

import (
	"fmt"
	"os"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"

	"github.com/memanto-mcp/memanto-mcp/infra/tenant"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "memanto-mcp:", err)
		os.Exit(1)
	}
}

func run() error {
	defer jsii.Close()
	app := awscdk.NewApp(nil)
	context, _ := app.Node().GetAllContext(nil).(map[string]any)
	props, err := readSettings(context)
	if err != nil {
		return err
	}
	if _, err := tenant.NewStack(app, props, nil); err != nil {
		return err
	}
	app.Synth(nil)
	return nil
}
