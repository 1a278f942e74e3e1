package tenant

import (
	"slices"
	"strconv"
	"strings"

	gateway "github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2authorizers"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2integrations"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscertificatemanager"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"
)

const (
	endpointPath = "/mcp"
	consolePath  = "/console"
	plainPath    = "/v1/"
	iamPrefix    = "/iam"
	iamPath      = iamPrefix + endpointPath
)

// accessLogFormat has the path but never the query string, which carries OAuth codes.
const accessLogFormat = `{"request_id":"$context.requestId","time":"$context.requestTime","ip":"$context.identity.sourceIp",` +
	`"method":"$context.httpMethod","path":"$context.path","status":"$context.status","ms":"$context.responseLatency",` +
	`"iam":"$context.identity.userArn","error":"$context.integrationErrorMessage"}`

// addAPI uses the $default stage, because hosts look for OAuth metadata at the root.
func (b *builder) addAPI() {
	props := &gateway.HttpApiProps{ApiName: new("memanto-" + b.Tenant)}
	if b.DomainName != "" {
		domain := gateway.NewDomainName(b.scope, new("Domain"), &gateway.DomainNameProps{
			DomainName:  &b.DomainName,
			Certificate: awscertificatemanager.Certificate_FromCertificateArn(b.scope, new("Certificate"), &b.CertificateARN),
		})
		props.DefaultDomainMapping = &gateway.DomainMappingOptions{DomainName: domain}
		props.DisableExecuteApiEndpoint = new(true)
		b.addOutput("DomainTarget", "Point the domain's CNAME or alias record here", domain.RegionalDomainName())
	}
	b.api = gateway.NewHttpApi(b.scope, new("Api"), props)
	if b.origin = "https://" + b.DomainName; b.DomainName == "" {
		b.origin = *b.api.ApiEndpoint()
	}
	stage := b.api.DefaultStage().Node().DefaultChild().(gateway.CfnStage)
	stage.SetDefaultRouteSettings(&gateway.CfnStage_RouteSettingsProperty{
		ThrottlingRateLimit:  jsii.Number(b.RateLimit),
		ThrottlingBurstLimit: jsii.Number(min(2*b.RateLimit, 5000)),
	})
	stage.SetAccessLogSettings(&gateway.CfnStage_AccessLogSettingsProperty{
		DestinationArn: b.addLogGroup("AccessLogs").LogGroupArn(),
		Format:         new(accessLogFormat),
	})
}

func (b *builder) addServer() (awslambda.Function, error) {
	server := functionSpec{
		id: "Mcp", description: "the MCP endpoint", timeoutSeconds: 29, needsModel: true,
		env: b.getSharedSettings().merge(b.getAuthSettings()).merge(variables{
			"MEMANTO_AUTH_SECRET_ARN": *b.token, "MEMANTO_PUBLIC_URL": b.origin + endpointPath,
			"MEMANTO_CHECKPOINT_BUCKET": *b.checkpoints.BucketName(),
		}),
		statements: slices.Concat(b.allowRead(), b.allowAppend(), b.allowErase(), b.allowPersistedIndexes(), b.allowSemanticSearch(), b.allowAnswerModel(), b.allowInlineEmbedding(),
			b.allowReadLatestCheckpoint(), statements{newAllowStatement(b.token, "secretsmanager:GetSecretValue")}),
	}
	// An instance serves one request at a time, so it would never reach the default rate limit.
	server.env["MEMANTO_RATE_LIMIT"] = strconv.Itoa(max(b.RateLimit/4, 1))
	if b.Grants != "" {
		// Grants are bundled as a file, because they can exceed the environment's size limit and contain confidential matter
		// ids.
		const file = "grants.json"
		server.files, server.env["MEMANTO_GRANTS"] = map[string]string{file: b.Grants}, file
	}
	routes := []string{
		"ANY " + endpointPath, "POST " + iamPath, "GET /healthz", "GET /.well-known/{document+}",
		"ANY " + plainPath + "{name}", "POST " + iamPrefix + plainPath + "{name}",
	}
	if b.Auth == cognito {
		server.env = server.env.merge(b.addCognito())
		routes = append(routes, "ANY /oauth/{step}")
	}
	if b.Console == on {
		server.env = server.env.merge(variables{
			"MEMANTO_CONSOLE": on, "MEMANTO_CONSOLE_CLIENT_ID": b.ConsoleClientID, "MEMANTO_CONSOLE_SECRET_ARN": b.ConsoleSecretARN,
			"MEMANTO_CONSOLE_SCOPES": strings.Join(b.ConsoleScopes, " "), "MEMANTO_CONSOLE_AUDIENCE": b.ConsoleAudience,
		})
		if b.ConsoleSecretARN != "" {
			server.statements = append(server.statements, newAllowStatement(&b.ConsoleSecretARN, "secretsmanager:GetSecretValue"))
		}
		routes = append(routes, "GET "+consolePath, "ANY "+consolePath+"/{page}")
		b.addOutput("Console", "The console, for those who sign in", new(b.origin+consolePath))
	}
	fn, err := b.addFunction(server)
	if err != nil {
		return nil, err
	}
	suppressWildcards(fn)
	integration := awsapigatewayv2integrations.NewHttpLambdaIntegration(new("Mcp"), fn, nil)
	for _, route := range routes {
		method, path, _ := strings.Cut(route, " ")
		options := &gateway.AddRoutesOptions{Path: &path, Methods: &[]gateway.HttpMethod{gateway.HttpMethod(method)}, Integration: integration}
		if strings.HasPrefix(path, iamPrefix) {
			options.Authorizer = awsapigatewayv2authorizers.NewHttpIamAuthorizer()
		}
		if added := *b.api.AddRoutes(options); options.Authorizer == nil {
			suppressRule(added[0], "AwsSolutions-APIG4", "The function checks keys and OAuth tokens itself, as MCP requires its own 401 challenge. Health and sign-in routes are public by design.")
		}
	}
	return fn, nil
}
