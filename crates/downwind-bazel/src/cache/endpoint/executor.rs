//! An executor that refuses all work. `--experimental_remote_require_cached` has no effect unless
//! there is one.

use bazel_remote_apis::build::bazel::remote::execution::v2::capabilities_server::Capabilities;
use bazel_remote_apis::build::bazel::remote::execution::v2::execution_server::Execution;
use bazel_remote_apis::build::bazel::remote::execution::v2::{
    ActionCacheUpdateCapabilities, CacheCapabilities, ExecuteRequest, ExecutionCapabilities,
    GetCapabilitiesRequest, ServerCapabilities, WaitExecutionRequest, digest_function,
    symlink_absolute_path_strategy,
};
use bazel_remote_apis::build::bazel::semver::SemVer;
use bazel_remote_apis::google::longrunning::Operation;
use futures_util::stream::Empty;
use tonic::{Request, Response, Status};

pub(super) struct Executor;

type Operations = Empty<Result<Operation, Status>>;

fn permission_denied() -> Status {
    Status::permission_denied("downwind's probe executes nothing")
}

#[tonic::async_trait]
impl Capabilities for Executor {
    async fn get_capabilities(
        &self,
        _: Request<GetCapabilitiesRequest>,
    ) -> Result<Response<ServerCapabilities>, Status> {
        // Nothing is ever hashed here, so every function that the protocol names can be offered.
        let is_named = |&number: &i32| digest_function::Value::try_from(number).is_ok();
        let digest_functions: Vec<_> = (1..).take_while(is_named).collect();
        let version = |minor| Some(SemVer { major: 2, minor, ..SemVer::default() });
        Ok(Response::new(ServerCapabilities {
            execution_capabilities: Some(ExecutionCapabilities {
                exec_enabled: true,
                digest_function: digest_function::Value::Sha256.into(),
                digest_functions: digest_functions.clone(),
                ..ExecutionCapabilities::default()
            }),
            cache_capabilities: Some(CacheCapabilities {
                digest_functions,
                action_cache_update_capabilities: Some(ActionCacheUpdateCapabilities {
                    update_enabled: false,
                }),
                symlink_absolute_path_strategy: symlink_absolute_path_strategy::Value::Allowed
                    .into(),
                ..CacheCapabilities::default()
            }),
            low_api_version: version(0),
            high_api_version: version(3),
            deprecated_api_version: None,
        }))
    }
}

#[tonic::async_trait]
impl Execution for Executor {
    type ExecuteStream = Operations;
    type WaitExecutionStream = Operations;

    async fn execute(&self, _: Request<ExecuteRequest>) -> Result<Response<Operations>, Status> {
        Err(permission_denied())
    }

    async fn wait_execution(
        &self,
        _: Request<WaitExecutionRequest>,
    ) -> Result<Response<Operations>, Status> {
        Err(permission_denied())
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn the_executor_offers_bazels_digest_functions_and_refuses_work() {
        use digest_function::Value::{Blake3, Sha1, Sha256};
        let reply = Executor.get_capabilities(Request::new(Default::default())).now_or_never();
        let offered = reply.unwrap().unwrap().into_inner().execution_capabilities.unwrap();
        for function in [Sha256, Sha1, Blake3] {
            assert!(offered.digest_functions.contains(&function.into()), "{function:?}");
        }
        let reply = Executor.execute(Request::new(Default::default())).now_or_never();
        assert_eq!(reply.unwrap().unwrap_err().code(), tonic::Code::PermissionDenied);
    }
}
