package tenant

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssecretsmanager"
	"github.com/aws/jsii-runtime-go"
)

// retainPolicy is the removal policy of every resource that stores data or evidence.
const retainPolicy = awscdk.RemovalPolicy_RETAIN

func (b *builder) addKey() {
	if b.KMSKeyARN != "" {
		b.key = awskms.Key_FromKeyArn(b.scope, new("Key"), &b.KMSKeyARN)
		return
	}
	b.key = awskms.NewKey(b.scope, new("Key"), &awskms.KeyProps{
		Description:       new("memanto-mcp " + b.Tenant + ": data, secrets and logs"),
		EnableKeyRotation: new(true),
		RemovalPolicy:     retainPolicy,
	})
	b.serviceKey = b.key
	b.key.AddToResourcePolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Principals: &[]awsiam.IPrincipal{awsiam.NewServicePrincipal(new("logs."+*b.stack.Region()+".amazonaws.com"), nil)},
		Actions:    jsii.Strings("kms:Encrypt", "kms:Decrypt", "kms:ReEncrypt*", "kms:GenerateDataKey*", "kms:DescribeKey"),
		Resources:  jsii.Strings("*"),
		Conditions: condition("ArnLike", "kms:EncryptionContext:aws:logs:arn", b.formatARN("logs", "log-group:*")),
	}), nil)
}

// addTables creates the tables that package dynamo requires. The records table has no stream, which would retain erased text
// for a day.
func (b *builder) addTables() {
	table := func(id, partition, sort string, sortType awsdynamodb.AttributeType, stream awsdynamodb.StreamViewType) awsdynamodb.Table {
		return awsdynamodb.NewTable(b.scope, &id, &awsdynamodb.TableProps{
			PartitionKey:                     &awsdynamodb.Attribute{Name: &partition, Type: awsdynamodb.AttributeType_STRING},
			SortKey:                          &awsdynamodb.Attribute{Name: &sort, Type: sortType},
			BillingMode:                      awsdynamodb.BillingMode_PAY_PER_REQUEST,
			Encryption:                       awsdynamodb.TableEncryption_CUSTOMER_MANAGED,
			EncryptionKey:                    b.key,
			PointInTimeRecoverySpecification: &awsdynamodb.PointInTimeRecoverySpecification{PointInTimeRecoveryEnabled: new(true)},
			DeletionProtection:               new(true),
			RemovalPolicy:                    retainPolicy,
			Stream:                           stream,
		})
	}
	// The records table has no stream, which would keep erased text for a day.
	b.records = table("Records", "pk", "sk", awsdynamodb.AttributeType_STRING, "")
	b.audit = table("Audit", "agent_id", "seq", awsdynamodb.AttributeType_NUMBER, awsdynamodb.StreamViewType_KEYS_ONLY)
}

// addSecrets uses the low-level resource, because the high-level one cannot be empty.
func (b *builder) addSecrets() {
	token := awssecretsmanager.NewCfnSecret(b.scope, new("AdminToken"), &awssecretsmanager.CfnSecretProps{
		Description:          new("memanto-mcp " + b.Tenant + ": the admin's bearer token"),
		KmsKeyId:             b.key.KeyArn(),
		GenerateSecretString: &awssecretsmanager.CfnSecret_GenerateSecretStringProperty{PasswordLength: new(48.0), ExcludePunctuation: new(true)},
	})
	b.token = token.Ref()
	suppressRule(token, "AwsSolutions-SMG4", "Hosts hold this token, so rotating it on a schedule would lock them out. A new value takes effect without a redeploy.")

	switch {
	case b.MoorchehSecretARN != "":
		b.moorchehSecret = &b.MoorchehSecretARN
	case b.usesMoorcheh():
		key := awssecretsmanager.NewCfnSecret(b.scope, new("MoorchehKey"), &awssecretsmanager.CfnSecretProps{
			Description: new("memanto-mcp " + b.Tenant + ": the Moorcheh API key. While it is empty, nothing is sent to Moorcheh."),
			KmsKeyId:    b.key.KeyArn(),
		})
		b.moorchehSecret = key.Ref()
		b.addOutput("MoorchehSecretArn", "Put a Moorcheh API key in this secret to turn Moorcheh on", key.Ref())
		suppressRule(key, "AwsSolutions-SMG4", "Moorcheh issues this key, so Secrets Manager cannot rotate it.")
	}
}

// addLogGroup creates a log group that is retained when the stack is deleted, because the call log is audit evidence.
func (b *builder) addLogGroup(id string) awslogs.LogGroup {
	props := &awslogs.LogGroupProps{RemovalPolicy: retainPolicy}
	if b.serviceKey != nil {
		props.EncryptionKey = b.serviceKey
	}
	group := awslogs.NewLogGroup(b.scope, &id, props)
	group.Node().DefaultChild().(awslogs.CfnLogGroup).SetRetentionInDays(jsii.Number(b.LogRetentionDays))
	return group
}
