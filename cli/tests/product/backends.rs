//! The conformance suite, on the backends that need no cluster.

use skilltrial_bundle::{Node, Tree};
use skilltrial_worker::{
    guest::Command,
    sandbox::{Backend, Docker, ImageSource, LocalProcess, Sandbox, SandboxSpec},
};

use crate::{
    conformance::{LONG, changes, within},
    needs,
    project::Project,
};

fn spec(image: Option<String>) -> SandboxSpec {
    SandboxSpec {
        run_id: "conformance".to_owned(),
        image,
        ..SandboxSpec::default()
    }
}

mod process {
    async fn set_up() -> Option<(super::LocalProcess, super::SandboxSpec)> {
        Some((super::LocalProcess::new().unwrap(), super::spec(None)))
    }

    crate::conformance::suite!(set_up);
}

mod docker {
    async fn set_up() -> Option<(super::Docker, super::SandboxSpec)> {
        let image = crate::needs::docker().then(skilltrial_client::internal::default_image)?;
        Some((
            super::Docker::connect().await.unwrap(),
            super::spec(Some(image)),
        ))
    }

    crate::conformance::suite!(set_up);
}

#[tokio::test]
async fn the_guest_works_in_an_image_built_from_nothing() {
    if !needs::docker() {
        return;
    }
    let docker = Docker::connect().await.unwrap();
    let name = format!("skilltrial-test:{}", Project::new().run_id());
    assert_eq!(docker.image_id(&name).await.unwrap(), None);
    let dockerfile = format!("FROM scratch\nLABEL test={name}\n");
    let image = docker
        .fetch_image(
            &name,
            ImageSource::Build(&Tree::from_iter([("Dockerfile", Node::file(dockerfile))])),
        )
        .await
        .unwrap();
    let check = async |sandbox: &Sandbox| {
        sandbox.guest.remember(&sandbox.workspace()).await.unwrap();
        sandbox
            .guest
            .write(
                &sandbox.workspace(),
                &Tree::from_iter([("a", Node::file("b"))]),
            )
            .await
            .unwrap();
        assert_eq!(changes(sandbox).await, ["a false b"]);
        // The only program here is the guest itself, which ends when its input does.
        let itself = Command {
            argv: vec!["/opt/skilltrial/guest/guest".into()],
            folder: "/".into(),
            ..Command::default()
        };
        assert!(sandbox.guest.run(itself, LONG).await.unwrap().succeeded());
        assert!(sandbox.guest.listen().await.unwrap().port > 0);
    };
    within(&docker, spec(Some(image)), check).await;
    needs::docker_says(&["rmi", &name]);
}

#[tokio::test]
async fn a_container_is_gone_once_destroyed_whether_or_not_its_guest_can_end() {
    if !needs::docker() {
        return;
    }
    let docker = Docker::connect().await.unwrap();
    let image = skilltrial_client::internal::default_image();
    let spec = SandboxSpec {
        run_id: Project::new().run_id(),
        ..spec(Some(image))
    };
    for is_frozen in [false, true] {
        let Sandbox { guest, handle, .. } = docker.start(&spec).await.unwrap();
        let [container] = needs::containers_of(&spec.run_id).try_into().unwrap();
        if is_frozen {
            needs::docker_says(&["pause", &container]);
        }
        drop(guest);
        handle.destroy().await.unwrap();
        assert!(needs::containers_of(&spec.run_id).is_empty());
    }
}
