package tenant

import (
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awskms"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/jsii-runtime-go"
)

// addNotary stores checkpoints outside DynamoDB, so that a principal with write access to the tables cannot change them. It
// returns the permissions that a verifier needs.
func (b *builder) addNotary() (statements, error) {
	key := awskms.NewKey(b.scope, new("SigningKey"), &awskms.KeyProps{
		Description:   new("memanto-mcp " + b.Tenant + ": signs checkpoints"),
		KeySpec:       awskms.KeySpec_ECC_NIST_P256,
		KeyUsage:      awskms.KeyUsage_SIGN_VERIFY,
		RemovalPolicy: retainPolicy,
	})
	bucket := b.checkpoints
	// Without ListBucket, S3 reports a missing checkpoint on the first run as AccessDenied.
	verifierStatements := func() statements {
		return statements{
			newAllowStatement(bucket.ArnForObjects(new("*")), "s3:GetObject"),
			newAllowStatement(bucket.BucketArn(), "s3:ListBucket"),
			b.allowDecryptObjects(bucket),
			newAllowStatement(key.KeyArn(), "kms:GetPublicKey"),
		}
	}
	fn, err := b.addFunction(functionSpec{
		id: "Notary", description: "verifies the ledgers and signs their heads", timeoutSeconds: 900,
		env: b.tables().merge(variables{"MEMANTO_SIGNING_KEY_ARN": *key.KeyArn(), "MEMANTO_CHECKPOINT_BUCKET": *bucket.BucketName()}),
		statements: slices.Concat(b.allowRead(), verifierStatements(), statements{
			newAllowStatement(b.audit.TableArn(), "dynamodb:Query"),
			newAllowStatement(key.KeyArn(), "kms:Sign"),
			newAllowStatement(bucket.ArnForObjects(new("*")), "s3:PutObject"),
			b.allowKeyViaServices("kms:GenerateDataKey", "s3"),
		}),
	})
	if err != nil {
		return nil, err
	}
	suppressWildcards(fn)
	b.addSchedule("NotarySchedule", fn, 60)

	b.addAlarm("VerificationFailed", "A ledger was altered, cut short or removed. The notary's log names it; run memanto-mcp verify.",
		b.newMetric("VerificationFailures", "Sum", 60), 1)
	b.notify(awscloudwatch.NewAlarm(b.scope, new("NotarySilent"), &awscloudwatch.AlarmProps{
		AlarmDescription:   new("The notary has not completed a run for three hours. Read its log."),
		Metric:             b.newMetric("NotaryRuns", "Sum", 60),
		ComparisonOperator: awscloudwatch.ComparisonOperator_LESS_THAN_THRESHOLD,
		Threshold:          new(1.0),
		EvaluationPeriods:  new(3.0),
		TreatMissingData:   awscloudwatch.TreatMissingData_BREACHING,
	}))
	b.addOutput("CheckpointBucket", "Holds the signed checkpoints", bucket.BucketName())
	b.addOutput("SigningKeyArn", "Signs the checkpoints", key.KeyArn())
	return verifierStatements(), nil
}

func (b *builder) addCheckpointBucket() awss3.Bucket {
	lock := awss3.ObjectLockRetention_Governance
	if b.LockMode == "compliance" {
		lock = awss3.ObjectLockRetention_Compliance
	}
	bucket := awss3.NewBucket(b.scope, new("Checkpoints"), &awss3.BucketProps{
		Versioned:                  new(true),
		ObjectLockEnabled:          new(true),
		ObjectLockDefaultRetention: lock(awscdk.Duration_Days(jsii.Number(b.LockDays))),
		BlockPublicAccess:          awss3.BlockPublicAccess_BLOCK_ALL(),
		EnforceSSL:                 new(true),
		Encryption:                 awss3.BucketEncryption_KMS,
		EncryptionKey:              b.key,
		RemovalPolicy:              retainPolicy,
	})
	// Object Lock protects versions, but allows a delete marker that would hide one from the notary.
	bucket.AddToResourcePolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Effect:     awsiam.Effect_DENY,
		Principals: &[]awsiam.IPrincipal{awsiam.NewAnyPrincipal()},
		Actions:    jsii.Strings("s3:DeleteObject"),
		Resources:  &[]*string{bucket.ArnForObjects(new("*"))},
	}))
	suppressRule(bucket, "AwsSolutions-S1", "The objects are signed and locked, and hold only agent ids and hashes. CloudTrail data events can record who reads them.")
	return bucket
}
