//! `alp mcp`. Each tool runs the command of the same name, so it has the caller's identity and
//! meets the same checks, and no second way into a session exists.

mod call;
mod catalog;
mod tool;

use std::process::ExitCode;

use alp_model::{Code, Error};
use alp_settings::Environment;
use anyhow::Result;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use self::call::Runner;
use self::catalog::Catalog;

/// Serve alp's tools over MCP, on stdin and stdout
///
/// Inside a session these are the delegation commands; anywhere else, the gate's.
#[derive(clap::Args)]
pub struct Args {}

struct Server {
    catalog: &'static Catalog,
    runner: Runner,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("alp", env!("CARGO_PKG_VERSION")))
            .with_instructions(self.catalog.instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(
            self.catalog
                .tools
                .iter()
                .map(tool::Tool::describe)
                .collect(),
        ))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = self
            .catalog
            .tools
            .iter()
            .find(|tool| tool.name == request.name)
        else {
            return Err(ErrorData::invalid_params(
                format!("there is no tool `{}` here", request.name),
                None,
            ));
        };
        let call = async {
            let invocation = tool.invocation(&request.arguments.unwrap_or_default())?;
            self.runner.run(invocation, &context).await
        };
        // Return an error as a tool result, not a protocol error, so that the model can read it and correct its call.
        let failed = |error: anyhow::Error| {
            let error = Error::of(error.as_ref());
            let hint = error
                .hint
                .iter()
                .map(|hint| format!("\nhint: {hint}"))
                .collect::<String>();
            CallToolResult::error(vec![ContentBlock::text(format!("{error}{hint}"))])
        };
        Ok(call.await.unwrap_or_else(failed).into())
    }
}

pub fn run(_: Args, env: &Environment) -> Result<ExitCode> {
    let catalog = if alp_session::inside_session() {
        &catalog::SESSION
    } else {
        &catalog::GATE
    };
    let runner = Runner::new(env)?;
    let server = Server {
        catalog,
        runner: runner.clone(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let served = runtime.block_on(async {
        match server.serve(rmcp::transport::stdio()).await {
            Ok(service) => Ok(service.waiting().await.map(drop)?),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => {
                let error = Error::new(Code::McpProtocol, error.to_string());
                Err(anyhow::Error::from(error.hint(
                    "`alp mcp` is for an MCP client to start; see docs/mcp.md",
                )))
            }
        }
    });
    runner.stop_all();
    // The thread that reads stdin may be blocked for ever.
    runtime.shutdown_background();
    served.map(|()| ExitCode::SUCCESS)
}
