// Package tenant is the CDK construct for one tenant's MCP endpoint. Tenants
// in one account share no table, key, role or log.
package tenant

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/memanto-mcp/memanto-mcp/pkg/function"
)

// Tenant exposes the resources that other constructs may reference.
type Tenant struct {
	// Endpoint is the URL for keys and OAuth; IAMEndpoint is the one for SigV4.
	Endpoint, IAMEndpoint *string
	// OperatorPolicy lets its holder run every memanto-mcp command on the tenant, as its admin.
	OperatorPolicy awsiam.IManagedPolicy
	// CallerPolicy allows calls to IAMEndpoint. Props.Grants determines the caller's role and scopes.
	CallerPolicy awsiam.IManagedPolicy
	// Alarms receives every alarm.
	Alarms awssns.ITopic
}

// NewStack adds a stack named memanto-<tenant> that holds one tenant. stackProps may be nil.
func NewStack(scope constructs.Construct, props Props, stackProps *awscdk.StackProps) (*Tenant, error) {
	if err := props.applyDefaultsAndValidate(); err != nil {
		return nil, err
	}
	// The id "Default" adds nothing to logical ids, so the outputs have plain names.
	return New(awscdk.NewStack(scope, new("memanto-"+props.Tenant), stackProps), "Default", props)
}

// builder contains the resources that the add methods share.
type builder struct {
	Props
	scope constructs.Construct
	stack awscdk.Stack

	key awskms.IKey
	// serviceKey encrypts logs and alarms. It is nil with a supplied key, whose
	// policy would otherwise have to be opened to CloudWatch by hand.
	serviceKey     awskms.IKey
	records, audit awsdynamodb.Table
	token          *string // the secrets' ARNs
	moorchehSecret *string
	api            awsapigatewayv2.HttpApi
	origin         string
	checkpoints    awss3.Bucket
	topic          awssns.Topic
}

// New adds a tenant to a stack. It compiles the functions, so Go must be on
// PATH. An error names each setting that is missing or malformed.
func New(scope constructs.Construct, id string, props Props) (*Tenant, error) {
	if err := props.applyDefaultsAndValidate(); err != nil {
		return nil, err
	}
	if err := function.Check(props.getResolvedSettings()); err != nil {
		return nil, err
	}
	b := &builder{Props: props, scope: constructs.NewConstruct(scope, &id)}
	b.stack = awscdk.Stack_Of(b.scope)
	awscdk.Tags_Of(b.scope).Add(new("memanto:tenant"), &b.Tenant, nil)
	b.addKey()
	b.addTables()
	b.addSecrets()
	b.addTopic()
	b.addAPI()
	b.checkpoints = b.addCheckpointBucket()

	server, err := b.addServer()
	if err != nil {
		return nil, err
	}
	indexer, err := b.addIndexer()
	if err != nil {
		return nil, err
	}
	checkpoints, err := b.addNotary()
	if err != nil {
		return nil, err
	}
	if err := b.addRetention(); err != nil {
		return nil, err
	}
	b.addMonitoring(server, indexer)
	t := &Tenant{
		Endpoint:       new(b.origin + endpointPath),
		IAMEndpoint:    new(b.origin + iamPath),
		OperatorPolicy: b.addOperatorPolicy(checkpoints),
		CallerPolicy:   b.addCallerPolicy(),
		Alarms:         b.topic,
	}
	b.addOutputs(t)
	return t, nil
}

func (b *builder) addOutput(name, description string, value *string) {
	awscdk.NewCfnOutput(b.scope, &name, &awscdk.CfnOutputProps{Description: &description, Value: value})
}

func (b *builder) addOutputs(t *Tenant) {
	readToken := "aws secretsmanager get-secret-value --region " + *b.stack.Region() + " --secret-id " + *b.token + " --query SecretString --output text"
	b.addOutput("Endpoint", "The MCP endpoint", t.Endpoint)
	b.addOutput("OpenApi", "Describes the plain HTTP API", new(b.origin+plainPath+"openapi.json"))
	b.addOutput("TokenCommand", "Prints the admin token", &readToken)
	b.addOutput("ClaudeCommand", "Connects Claude Code as the admin",
		new("claude mcp add --transport http memanto "+*t.Endpoint+` --header "Authorization: Bearer $(`+readToken+`)"`))
	b.addOutput("IamEndpoint", "The MCP endpoint for SigV4 callers", t.IAMEndpoint)
	b.addOutput("OperatorPolicyArn", "Attach to whoever runs memanto-mcp --stack", t.OperatorPolicy.ManagedPolicyArn())
	b.addOutput("CallerPolicyArn", "Attach to roles that call the SigV4 endpoint", t.CallerPolicy.ManagedPolicyArn())
	b.addOutput("AlarmTopicArn", "Receives every alarm", b.topic.TopicArn())
	b.addOutput("Settings", "Read by memanto-mcp --stack", b.stack.ToJsonString(b.getSharedSettings(), nil))
}
