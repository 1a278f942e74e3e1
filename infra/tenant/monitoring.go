package tenant

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatch"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscloudwatchactions"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/jsii-runtime-go"
)

func (b *builder) addTopic() {
	props := &awssns.TopicProps{EnforceSSL: new(true)}
	cloudWatch := &[]awsiam.IPrincipal{awsiam.NewServicePrincipal(new("cloudwatch.amazonaws.com"), nil)}
	if b.serviceKey != nil {
		props.MasterKey = b.serviceKey
		b.serviceKey.AddToResourcePolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
			Principals: cloudWatch,
			Actions:    jsii.Strings("kms:Decrypt", "kms:GenerateDataKey*"),
			Resources:  jsii.Strings("*"),
		}), nil)
	}
	b.topic = awssns.NewTopic(b.scope, new("Alarms"), props)
	// EnforceSSL replaces the topic's default policy, which is what lets alarms publish.
	b.topic.AddToResourcePolicy(awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{
		Principals: cloudWatch,
		Actions:    jsii.Strings("sns:Publish"),
		Resources:  &[]*string{b.topic.TopicArn()},
		Conditions: condition("StringEquals", "aws:SourceAccount", *b.stack.Account()),
	}))
	if b.AlarmEmail != "" {
		awssns.NewSubscription(b.scope, new("AlarmEmail"), &awssns.SubscriptionProps{
			Topic: b.topic, Protocol: awssns.SubscriptionProtocol_EMAIL, Endpoint: &b.AlarmEmail,
		})
	}
}

// newMetric returns a metric that the functions write to their logs in embedded metric format.
func (b *builder) newMetric(name, statistic string, minutes float64) awscloudwatch.Metric {
	return awscloudwatch.NewMetric(&awscloudwatch.MetricProps{
		Namespace:     new("Memanto"),
		MetricName:    &name,
		DimensionsMap: &map[string]*string{"tenant": &b.Tenant},
		Statistic:     &statistic,
		Period:        awscdk.Duration_Minutes(&minutes),
	})
}

// addAlarm adds an alarm that fires when the metric reaches the threshold in any period.
func (b *builder) addAlarm(id, advice string, metric awscloudwatch.IMetric, threshold float64) {
	b.notify(awscloudwatch.NewAlarm(b.scope, &id, &awscloudwatch.AlarmProps{
		AlarmDescription:  &advice,
		Metric:            metric,
		Threshold:         &threshold,
		EvaluationPeriods: new(1.0),
		TreatMissingData:  awscloudwatch.TreatMissingData_NOT_BREACHING,
	}))
}

func (b *builder) notify(alarm awscloudwatch.Alarm) {
	alarm.AddAlarmAction(awscloudwatchactions.NewSnsAction(b.topic))
}

// addMonitoring adds the endpoint's alarms and the dashboard.
func (b *builder) addMonitoring(server, indexer awslambda.Function) {
	sum := func(name string) awscloudwatch.Metric { return b.newMetric(name, "Sum", 5) }
	b.addAlarm("ServerErrors", "The endpoint answered with 5xx. Read the function's log and the access log.", b.api.MetricServerError(nil), 5)
	b.addAlarm("Throttled", "Lambda throttled the endpoint. Raise the account's concurrency quota.", server.MetricThrottles(nil), 1)
	b.addAlarm("Unavailable", "Tools answered unavailable. The call log's error field has the cause.", sum("Unavailable"), 5)

	graph := func(title string, metrics ...awscloudwatch.IMetric) awscloudwatch.IWidget {
		return awscloudwatch.NewGraphWidget(&awscloudwatch.GraphWidgetProps{Title: &title, Left: &metrics, Width: new(12.0)})
	}
	awscloudwatch.NewDashboard(b.scope, new("Dashboard"), &awscloudwatch.DashboardProps{Widgets: &[]*[]awscloudwatch.IWidget{
		{
			graph("Tool calls", b.newMetric("Duration", "SampleCount", 5), sum("Refused"), sum("Unavailable")),
			graph("Tool duration (ms)", b.newMetric("Duration", "p50", 5), b.newMetric("Duration", "p99", 5)),
		},
		{
			graph("Gateway", b.api.MetricCount(&awscloudwatch.MetricOptions{Statistic: new("Sum")}), b.api.MetricClientError(nil), b.api.MetricServerError(nil)),
			graph("Capacity units", b.records.MetricConsumedReadCapacityUnits(nil), b.records.MetricConsumedWriteCapacityUnits(nil)),
		},
		{
			graph("Index lag (ms)", iteratorAge(indexer)),
			graph("Notary", b.newMetric("NotaryRuns", "Sum", 60), b.newMetric("VerificationFailures", "Sum", 60)),
		},
	}})
}
