package tenant

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awscognito"
	"github.com/aws/jsii-runtime-go"
)

// addCognito creates a user pool without self sign-up, and returns the variables with which the endpoint proxies it for MCP
// hosts.
func (b *builder) addCognito() variables {
	pool := awscognito.NewUserPool(b.scope, new("Users"), &awscognito.UserPoolProps{
		UserPoolName:        new("memanto-" + b.Tenant),
		SelfSignUpEnabled:   new(false),
		SignInAliases:       &awscognito.SignInAliases{Username: new(true), Email: new(true)},
		SignInCaseSensitive: new(false),
		AccountRecovery:     awscognito.AccountRecovery_EMAIL_ONLY,
		FeaturePlan:         awscognito.FeaturePlan_ESSENTIALS,
		Mfa:                 awscognito.Mfa_REQUIRED,
		MfaSecondFactor:     &awscognito.MfaSecondFactor{Otp: new(true), Sms: new(false)},
		PasswordPolicy: &awscognito.PasswordPolicy{
			MinLength: new(12.0), RequireLowercase: new(true), RequireUppercase: new(true), RequireDigits: new(true), RequireSymbols: new(true),
		},
		DeletionProtection: new(true),
		RemovalPolicy:      retainPolicy,
	})
	for _, rule := range []string{"AwsSolutions-COG3", "AwsSolutions-COG8"} {
		suppressRule(pool, rule, "Threat protection needs the Plus plan, which has no free tier. The pool requires MFA and has no self sign-up.")
	}
	// The prefix must be unique in the region, and must not contain reserved words, which a tenant's name might.
	domain := pool.AddDomain(new("Domain"), &awscognito.UserPoolDomainOptions{
		CognitoDomain:       &awscognito.CognitoDomainOptions{DomainPrefix: new("memanto-" + *b.api.ApiId())},
		ManagedLoginVersion: awscognito.ManagedLoginVersion_NEWER_MANAGED_LOGIN,
	})
	callbacks := []string{b.origin + "/oauth/callback"}
	if b.Console == on {
		callbacks = append(callbacks, b.origin+consolePath+"/callback")
	}
	client := pool.AddClient(new("Hosts"), &awscognito.UserPoolClientOptions{
		AuthFlows: &awscognito.AuthFlow{UserSrp: new(true)},
		OAuth: &awscognito.OAuthSettings{
			Flows:        &awscognito.OAuthFlows{AuthorizationCodeGrant: new(true)},
			Scopes:       &[]awscognito.OAuthScope{awscognito.OAuthScope_OPENID()},
			CallbackUrls: jsii.Strings(callbacks...),
		},
		PreventUserExistenceErrors: new(true),
		// A user who is removed from a group keeps its permissions for this duration.
		AccessTokenValidity: awscdk.Duration_Minutes(new(15.0)),
		// MCP requires rotation for a public client. During the grace period, a host that lost the response can retry.
		RefreshTokenRotationGracePeriod: awscdk.Duration_Seconds(new(30.0)),
	})
	awscognito.NewCfnManagedLoginBranding(b.scope, new("SignInPage"), &awscognito.CfnManagedLoginBrandingProps{
		UserPoolId: pool.UserPoolId(), ClientId: client.UserPoolClientId(), UseCognitoProvidedValues: true,
	}).Node().AddDependency(domain)
	for _, group := range b.listGroups() {
		awscognito.NewCfnUserPoolGroup(b.scope, new("Group-"+group), &awscognito.CfnUserPoolGroupProps{UserPoolId: pool.UserPoolId(), GroupName: &group})
	}
	b.addOutput("UserPoolId", "Add people to this pool, and to its groups", pool.UserPoolId())
	return variables{"MEMANTO_OIDC_ISSUER": *pool.UserPoolProviderUrl(), "MEMANTO_COGNITO_CLIENT_ID": *client.UserPoolClientId()}
}
