package stacktest

import (
	"crypto/rand"
	"encoding/json"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/awstest"
)

// AWSConfig returns SDK settings for the test's own requests, which are exempt from policy checks.
func (s *Stack) AWSConfig() aws.Config { return s.Proxy.Config(awstest.Tester) }

// NewS3Client returns an S3 client for the test's own requests.
func (s *Stack) NewS3Client() *s3.Client {
	return s3.NewFromConfig(s.AWSConfig(), func(o *s3.Options) { o.UsePathStyle = true })
}

// provisionResources creates the template's stateful resources in moto. Moto's CloudFormation cannot deploy an HTTP API or a
// function without Docker.
func (s *Stack) provisionResources() {
	for _, step := range []struct {
		kind   string
		create func(id string, properties map[string]any)
	}{
		{"AWS::KMS::Key", s.createKey}, {"AWS::DynamoDB::Table", s.createTable},
		{"AWS::SecretsManager::Secret", s.createSecret}, {"AWS::S3::Bucket", s.createBucket},
	} {
		for _, id := range s.template.findLogicalIDs(step.kind, "") {
			step.create(id, s.template.Resources[id].Properties)
		}
	}
	s.publishOutputs()
}

func (s *Stack) createKey(id string, properties map[string]any) {
	var in kms.CreateKeyInput
	s.resolveInto(map[string]any{"KeySpec": properties["KeySpec"], "KeyUsage": properties["KeyUsage"]}, &in)
	out, err := kms.NewFromConfig(s.AWSConfig()).CreateKey(s.t.Context(), &in)
	s.requireNoError(err)
	s.values[id+".Arn"] = *out.KeyMetadata.Arn
}

func (s *Stack) createTable(id string, properties map[string]any) {
	in := dynamodb.CreateTableInput{TableName: &id}
	s.resolveInto(properties, &in)
	if in.StreamSpecification != nil {
		in.StreamSpecification.StreamEnabled = new(true)
	}
	out, err := dynamodb.NewFromConfig(s.AWSConfig()).CreateTable(s.t.Context(), &in)
	s.requireNoError(err)
	s.values[id+".Arn"], s.values[id+".StreamArn"] = *out.TableDescription.TableArn, aws.ToString(out.TableDescription.LatestStreamArn)
}

func (s *Stack) createSecret(id string, properties map[string]any) {
	in := secretsmanager.CreateSecretInput{Name: &id}
	if properties["GenerateSecretString"] != nil {
		s.Token = rand.Text() + rand.Text()
		in.SecretString = &s.Token
	}
	out, err := secretsmanager.NewFromConfig(s.AWSConfig()).CreateSecret(s.t.Context(), &in)
	s.requireNoError(err)
	s.values[id] = *out.ARN
}

// SetSecret sets the value of the secret whose logical id starts with prefix.
func (s *Stack) SetSecret(prefix, value string) {
	s.t.Helper()
	id := s.getReference(s.findLogicalID("AWS::SecretsManager::Secret", prefix))
	_, err := secretsmanager.NewFromConfig(s.AWSConfig()).PutSecretValue(s.t.Context(), &secretsmanager.PutSecretValueInput{SecretId: &id, SecretString: &value})
	s.requireNoError(err)
}

func (s *Stack) createBucket(id string, properties map[string]any) {
	name := "checkpoints"
	var lock s3types.ObjectLockConfiguration
	s.resolveInto(properties["ObjectLockConfiguration"], &lock)
	_, err := s.NewS3Client().CreateBucket(s.t.Context(), &s3.CreateBucketInput{Bucket: &name, ObjectLockEnabledForBucket: new(properties["ObjectLockEnabled"] == true)})
	s.requireNoError(err)
	_, err = s.NewS3Client().PutObjectLockConfiguration(s.t.Context(), &s3.PutObjectLockConfigurationInput{Bucket: &name, ObjectLockConfiguration: &lock})
	s.requireNoError(err)
	s.values[id], s.values[id+".Arn"] = name, "arn:aws:s3:::"+name
}

// publishOutputs creates a CloudFormation stack with the template's outputs, which the flag --stack reads.
func (s *Stack) publishOutputs() {
	outputs := map[string]any{}
	for name, output := range s.template.Outputs {
		outputs[name] = map[string]string{"Description": output.Description, "Value": s.Output(name)}
	}
	body, _ := json.Marshal(map[string]any{
		"Resources": map[string]any{"Topic": map[string]any{"Type": "AWS::SNS::Topic", "Properties": map[string]string{"TopicName": "alarms"}}},
		"Outputs":   outputs,
	})
	_, err := cloudformation.NewFromConfig(s.AWSConfig()).CreateStack(s.t.Context(), &cloudformation.CreateStackInput{StackName: new(StackName), TemplateBody: new(string(body))})
	s.requireNoError(err)
}

// Output returns one of the stack's outputs.
func (s *Stack) Output(name string) (value string) {
	s.resolveInto(s.template.Outputs[name].Value, &value)
	return value
}
