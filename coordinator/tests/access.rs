//! Every call in the protocol, with every kind of token.

use protox::{prost::Message, prost_reflect::prost_types::FileDescriptorSet};
use skilltrial_coordinator::{Access, Coordinator, Listener, Settings};
use tonic::{Code, Request, client::Grpc, transport::Channel};

const HEALTH: &str = "/grpc.health.v1.Health/Check";
const REFLECTION: [&str; 2] = [
    "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
];

async fn serve(access: Access) -> (Channel, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let mut settings = Settings::default();
    let listener = Listener::bind("127.0.0.1:0", None, &access).unwrap();
    let channel = Channel::from_shared(format!("http://{}", listener.address))
        .unwrap()
        .connect_lazy();
    settings.access = access;
    let coordinator = Coordinator::open_service(folder.path(), settings)
        .await
        .unwrap();
    tokio::spawn(async move { coordinator.serve(listener).await });
    (channel, folder)
}

/// Read from the protocol itself, so that a new call is covered.
fn calls() -> Vec<String> {
    let files = FileDescriptorSet::decode(skilltrial_proto::DESCRIPTORS)
        .unwrap()
        .file;
    let services = files.iter().flat_map(|file| &file.service);
    let paths = services.flat_map(|service| {
        service
            .method
            .iter()
            .map(|call| format!("/skilltrial.v1.{}/{}", service.name(), call.name()))
    });
    paths.chain(REFLECTION.map(str::to_owned)).collect()
}

/// The code that turned the call away, or `None` if it reached its service.
async fn refusal(channel: &Channel, path: &str, token: Option<&str>) -> Option<Code> {
    let mut client = Grpc::new(channel.clone());
    client.ready().await.unwrap();
    // With no message, no call waits or changes anything.
    let mut request = Request::new(futures::stream::empty::<()>());
    if let Some(token) = token {
        request
            .metadata_mut()
            .insert("authorization", format!("Bearer {token}").parse().unwrap());
    }
    let codec = tonic_prost::ProstCodec::<(), ()>::default();
    let code = client
        .streaming(request, path.parse().unwrap(), codec)
        .await
        .err()?
        .code();
    assert_ne!(code, Code::Unimplemented, "{path}");
    [Code::Unauthenticated, Code::PermissionDenied]
        .contains(&code)
        .then_some(code)
}

#[tokio::test]
async fn each_call_takes_only_the_token_of_its_role() {
    let (channel, _folder) =
        serve(Access::by_tokens(&"client".into(), Some(&"worker".into()))).await;
    assert_eq!(calls().len(), 14);
    for path in calls() {
        for token in [None, Some(""), Some("wrong"), Some("clien"), Some("CLIENT")] {
            assert_eq!(
                refusal(&channel, &path, token).await,
                Some(Code::Unauthenticated),
                "{path} {token:?}"
            );
        }
        for (token, not_for) in [("client", ".Jobs/"), ("worker", ".Runs/")] {
            let expected = path.contains(not_for).then_some(Code::PermissionDenied);
            assert_eq!(
                refusal(&channel, &path, Some(token)).await,
                expected,
                "{path} {token}"
            );
        }
    }
    assert_eq!(refusal(&channel, HEALTH, None).await, None);
}

#[tokio::test]
async fn a_single_token_serves_both_roles() {
    let (channel, _folder) = serve(Access::by_tokens(&"only".into(), None)).await;
    for path in calls() {
        assert_eq!(refusal(&channel, &path, Some("only")).await, None, "{path}");
        assert_eq!(
            refusal(&channel, &path, None).await,
            Some(Code::Unauthenticated),
            "{path}"
        );
    }
}

#[test]
fn an_open_coordinator_keeps_to_loopback() {
    for address in ["0.0.0.0:0", "[::]:0"] {
        let refused = Listener::bind(address, None, &Access::default())
            .err()
            .unwrap();
        assert!(refused.remedy.contains("SKILLTRIAL_TOKEN"), "{address}");
    }
}
