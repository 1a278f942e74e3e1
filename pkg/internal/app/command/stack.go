package command

import (
	"context"
	"errors"
	"fmt"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/spf13/cobra"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/command/storage"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/config"
)

// settingsOutput is the description of the stack output that contains its variables. An output's name depends on the construct's path;
// its description does not.
const settingsOutput = "Read by memanto-mcp --stack"

// localOnlyVariables lists the variables that --stack ignores. They would select another store, send a tenant's text to another
// provider, or change its receipts and retention.
var localOnlyVariables = []string{
	"MEMANTO_URL", "MEMANTO_DB", "MEMANTO_EMBED_MODEL", "MOORCHEH_API_KEY", "MOORCHEH_SECRET_ARN", "MEMANTO_RECEIPTS", "MEMANTO_RETENTION",
}

// addStackFlag adds --stack to root, with which every command operates on a deployed tenant.
func (in *invocation) addStackFlag(root *cobra.Command) {
	name := root.PersistentFlags().String("stack", "", "use the tables and settings of a deployed stack, such as memanto-acme")
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if !cmd.Flags().Changed("stack") {
			return nil
		}
		if *name == "" { // an unset shell variable must not select the local file
			return errors.New("--stack is empty. Pass a stack's name, such as memanto-acme")
		}
		settings, err := fetchStackSettings(cmd.Context(), *name)
		if err != nil {
			return fmt.Errorf("--stack %s: %w", *name, err)
		}
		in.disableIndexIfModelMissing(settings)
		localEnv := in.env
		in.env = config.Read(func(variable string) string {
			value, deployed := settings[variable]
			if deployed || slices.Contains(localOnlyVariables, variable) {
				return value
			}
			return localEnv.Get(variable)
		})
		return nil
	}
}

func fetchStackSettings(ctx context.Context, name string) (settings map[string]string, err error) {
	cfg, err := storage.LoadAWSConfig(ctx)
	if err != nil {
		return nil, err
	}
	described, err := cloudformation.NewFromConfig(cfg).DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &name})
	if err != nil {
		return nil, fmt.Errorf("%w. Check the name, the region (%s), and that you have the stack's OperatorPolicy", err, cfg.Region)
	}
	var found []string
	for _, stack := range described.Stacks {
		for _, output := range stack.Outputs {
			if aws.ToString(output.Description) == settingsOutput {
				found = append(found, aws.ToString(output.OutputValue))
			}
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("the stack has %d tenants. For one of several, set the variables in that tenant's Settings output", len(found))
	}
	return settings, json.Unmarshal([]byte(found[0]), &settings)
}
