package tenant

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
)

// Every permission is explicit, because the CDK's grant methods allow more than is used. No role may update or delete an audit
// row, or delete a record.

// The default models of the functions.
const (
	bedrockEmbedder  = "amazon.titan-embed-text-v2:0"
	bedrockGenerator = "amazon.nova-lite-v1:0"
)

type statements = []awsiam.PolicyStatement

func newAllowStatement(resource *string, actions ...string) awsiam.PolicyStatement {
	return awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{Resources: &[]*string{resource}, Actions: jsii.Strings(actions...)})
}

func condition(operator, key string, values ...string) *map[string]any {
	return &map[string]any{operator: map[string][]string{key: values}}
}

func (b *builder) formatARN(service, resource string) string {
	return strings.Join([]string{"arn", *b.stack.Partition(), service, *b.stack.Region(), *b.stack.Account(), resource}, ":")
}

// allowOnPartitions allows actions on the records table's partitions that match a pattern.
func (b *builder) allowOnPartitions(pattern string, actions ...string) awsiam.PolicyStatement {
	statement := newAllowStatement(b.records.TableArn(), actions...)
	statement.AddConditions(condition("ForAllValues:StringLike", "dynamodb:LeadingKeys", pattern))
	return statement
}

// allowOnVectors allows an action on vectors, which change in one transaction with their records. AWS does not document whether
// IAM evaluates each item's key separately or all keys together. The condition accepts a vector's key alone, and a set of keys
// that includes one.
func (b *builder) allowOnVectors(action string) awsiam.PolicyStatement {
	const vectors = "#vectors#*"
	statement := newAllowStatement(b.records.TableArn(), action)
	statement.AddConditions(condition("ForAnyValue:StringLike", "dynamodb:LeadingKeys", vectors))
	statement.AddConditions(condition("ForAllValues:StringLike", "dynamodb:LeadingKeys", vectors, b.Tenant+":*", "#admin*"))
	return statement
}

// allowKeyViaServices allows use of the key only on behalf of the given services.
func (b *builder) allowKeyViaServices(action string, services ...string) awsiam.PolicyStatement {
	statement := newAllowStatement(b.key.KeyArn(), action)
	statement.AddConditions(b.via(services...))
	return statement
}

func (b *builder) via(services ...string) *map[string]any {
	var hosts []string
	for _, service := range services {
		hosts = append(hosts, service+"."+*b.stack.Region()+".amazonaws.com")
	}
	return condition("StringEquals", "kms:ViaService", hosts...)
}

// allowLogging includes the KMS key, which CloudWatch Logs uses with the writer's permissions.
func (b *builder) allowLogging(group awslogs.LogGroup) statements {
	granted := statements{newAllowStatement(group.LogGroupArn(), "logs:CreateLogStream", "logs:PutLogEvents")}
	if b.serviceKey == nil {
		return granted
	}
	key := newAllowStatement(b.serviceKey.KeyArn(), "kms:Encrypt", "kms:Decrypt", "kms:ReEncryptFrom", "kms:ReEncryptTo",
		"kms:GenerateDataKey", "kms:GenerateDataKeyWithoutPlaintext", "kms:DescribeKey")
	key.AddConditions(b.via("logs"))
	return append(granted, key)
}

// allowDecryptObjects allows any key, because an object keeps the key that it
// was written under when kmsKeyArn changes. The context confines it to one bucket.
func (b *builder) allowDecryptObjects(bucket awss3.Bucket) awsiam.PolicyStatement {
	statement := newAllowStatement(new("arn:"+*b.stack.Partition()+":kms:"+*b.stack.Region()+":*:key/*"), "kms:Decrypt")
	statement.AddConditions(b.via("s3"))
	statement.AddConditions(condition("StringLike", "kms:EncryptionContext:aws:s3:arn", *bucket.ArnForObjects(new("*"))))
	return statement
}

// allowReadLatestCheckpoint is for evidence packs. Without ListBucket, S3 reports a missing object as AccessDenied.
func (b *builder) allowReadLatestCheckpoint() statements {
	return statements{
		newAllowStatement(b.checkpoints.ArnForObjects(new("latest.jws")), "s3:GetObject"),
		newAllowStatement(b.checkpoints.BucketArn(), "s3:ListBucket"),
		b.allowDecryptObjects(b.checkpoints),
	}
}

func (b *builder) allowRead() statements {
	return statements{newAllowStatement(b.records.TableArn(), "dynamodb:Query"), b.allowKeyViaServices("kms:Decrypt", "dynamodb", "secretsmanager")}
}

func (b *builder) allowReadAuditStream() statements {
	return statements{
		newAllowStatement(b.audit.TableStreamArn(), "dynamodb:DescribeStream", "dynamodb:GetRecords", "dynamodb:GetShardIterator"),
		newAllowStatement(new("*"), "dynamodb:ListStreams"),
	}
}

func (b *builder) allowAppend() statements {
	actions := []string{"dynamodb:PutItem", "dynamodb:ConditionCheckItem"}
	return statements{newAllowStatement(b.records.TableArn(), actions...), newAllowStatement(b.audit.TableArn(), actions...)}
}

func (b *builder) allowErase() statements {
	return statements{newAllowStatement(b.records.TableArn(), "dynamodb:UpdateItem"), b.allowOnVectors("dynamodb:DeleteItem")}
}

// allowPersistedIndexes allows reading the tenant index and index snapshots, and rewriting them during a purge.
func (b *builder) allowPersistedIndexes() statements {
	return statements{
		newAllowStatement(b.records.TableArn(), "dynamodb:BatchGetItem"),
		b.allowOnPartitions("#kept#*", "dynamodb:PutItem", "dynamodb:DeleteItem", "dynamodb:ConditionCheckItem"),
	}
}

// allowIndexMaintenance also allows deleting the items that mark a ledger as changed.
func (b *builder) allowIndexMaintenance() statements {
	return append(b.allowPersistedIndexes(), b.allowOnPartitions("#changed#*", "dynamodb:DeleteItem"))
}

// allowIndexing includes the metadata partition, in which the indexer stores its offsets and a restore marks its replicas.
func (b *builder) allowIndexing() statements {
	granted := statements{b.allowOnPartitions("#notes", "dynamodb:PutItem")}
	if b.Index == bedrock || b.Index == localIndex {
		granted = append(granted, b.allowOnVectors("dynamodb:PutItem"), newAllowStatement(b.records.TableArn(), "dynamodb:ConditionCheckItem"))
	}
	return granted
}

func (b *builder) allowSemanticSearch() statements {
	switch {
	case b.indexesInMoorcheh():
		return statements{newAllowStatement(b.moorchehSecret, "secretsmanager:GetSecretValue")}
	case b.Index == bedrock:
		return b.allowInvokeModel(bedrockEmbedder)
	}
	return nil
}

func (b *builder) allowAnswerModel() statements {
	switch b.Answer {
	case moorcheh:
		return statements{newAllowStatement(b.moorchehSecret, "secretsmanager:GetSecretValue")}
	case bedrock:
		return b.allowInvokeModel(cmp.Or(b.AnswerModel, bedrockGenerator))
	}
	return nil
}

// allowInvokeModel allows one model. An inference profile is a model id with a geography prefix, and may route a request to any
// region of that geography.
func (b *builder) allowInvokeModel(id string) statements {
	model := func(region, id string) awsiam.PolicyStatement {
		return newAllowStatement(new("arn:"+*b.stack.Partition()+":bedrock:"+region+"::foundation-model/"+id), "bedrock:InvokeModel")
	}
	geography, rest, _ := strings.Cut(id, ".")
	if !slices.Contains([]string{"us", "us-gov", "eu", "apac", "au", "ca", "in", "jp", "global"}, geography) {
		return statements{model(*b.stack.Region(), id)}
	}
	return statements{newAllowStatement(new(b.formatARN("bedrock", "inference-profile/"+id)), "bedrock:InvokeModel"), model("*", rest)}
}

func (b *builder) addOperatorPolicy(checkpoints statements) awsiam.IManagedPolicy {
	policy := awsiam.NewManagedPolicy(b.scope, new("OperatorPolicy"), &awsiam.ManagedPolicyProps{
		Description: new("Run memanto-mcp commands on tenant " + b.Tenant + ", as its admin"),
		Statements: new(slices.Concat(b.allowRead(), b.allowAppend(), b.allowErase(), b.allowIndexMaintenance(),
			b.allowIndexing(), b.allowSemanticSearch(), b.allowAnswerModel(), checkpoints, statements{
				newAllowStatement(b.audit.TableArn(), "dynamodb:Query", "dynamodb:Scan"),
				newAllowStatement(b.stack.StackId(), "cloudformation:DescribeStacks"),
			})),
	})
	suppressRule(policy, "AwsSolutions-IAM5", wildcardReason)
	return policy
}

func (b *builder) addCallerPolicy() awsiam.IManagedPolicy {
	invoke := func(path string) awsiam.PolicyStatement {
		return newAllowStatement(new(b.formatARN("execute-api", *b.api.ApiId()+"/$default/POST"+path)), "execute-api:Invoke")
	}
	policy := awsiam.NewManagedPolicy(b.scope, new("CallerPolicy"), &awsiam.ManagedPolicyProps{
		Description: new("Call the SigV4 endpoint of memanto-mcp tenant " + b.Tenant),
		Statements:  &statements{invoke(iamPath), invoke(iamPrefix + plainPath + "*")},
	})
	suppressRule(policy, "AwsSolutions-IAM5", "The wildcard is an operation's name. The grants decide which of them a caller may use.")
	return policy
}

const wildcardReason = "The wildcards are the objects of the tenant's own bucket and the keys that encrypt them, " +
	"the regions of one Bedrock model, and dynamodb:ListStreams, which takes no resource."

// suppressRule records why a cdk-nag rule does not apply to a resource. It writes
// the metadata that cdk-nag reads, so that deploying does not need cdk-nag.
func suppressRule(resource constructs.IConstruct, rule, reason string) {
	target, isResource := resource.(awscdk.CfnResource)
	if !isResource {
		target = resource.Node().DefaultChild().(awscdk.CfnResource)
	}
	recorded, _ := target.GetMetadata(new("cdk_nag")).(map[string]any)
	rules, _ := recorded["rules_to_suppress"].([]any)
	target.AddMetadata(new("cdk_nag"), map[string]any{"rules_to_suppress": append(rules, map[string]string{"id": rule, "reason": reason})})
}
