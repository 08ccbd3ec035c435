//! `demo`.

use clap::Args;

use super::console;
use super::views::ViewArgs;
use crate::check::Verdict;
use crate::config::args::RunArgs;
use crate::config::env::Env;
use crate::demo::faults::{self, HEALTHY};
use crate::demo::{BEARERS, Demo};
use crate::{UsageError, text};

#[derive(Args)]
pub(super) struct DemoArgs {
    /// Play this fault
    #[arg(long, value_name = "NAME")]
    fault: Option<String>,
    /// List the faults, each with the check that it makes fire
    #[arg(long, conflicts_with_all = ["fault", "serve"])]
    list_faults: bool,
    /// Only serve, until interrupted, and print the URL
    #[arg(long)]
    serve: bool,
    /// The loopback port to serve on [default: any free one]
    #[arg(long, requires = "serve")]
    port: Option<u16>,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    view: ViewArgs,
}

pub(super) async fn demo(args: DemoArgs, env: &Env) -> Result<u8, UsageError> {
    if args.list_faults {
        let lines: Vec<String> = faults::all().map(listing).collect();
        return console::print(&lines.join("\n")).map(|()| 0);
    }
    let named = |name: &str| {
        let hint = || text::suggestion(name, faults::all().map(|fault| fault.name));
        faults::all().find(|fault| fault.name == name).ok_or_else(|| {
            UsageError(format!("there is no fault `{name}`{}\n`mcp-smoke demo --list-faults` lists them", hint()))
        })
    };
    let fault = args.fault.as_deref().map_or(Ok(&HEALTHY), named)?;
    let demo = Demo::start(fault, args.port.unwrap_or(0), args.serve).await?;
    if !args.serve {
        return super::run::run(demo.plan(args.run, env)?, &args.view, env).await;
    }
    console::print(demo.url.as_str())?;
    console::say(&BEARERS.map(|(scope, token)| format!("{}_BEARER={token}", scope.to_uppercase())).join(" "));
    demo.ca_file.iter().for_each(|path| console::say(&format!("--ca-cert {}", path.display())));
    console::interrupted().await;
    Ok(0)
}

fn listing(fault: &faults::Fault) -> String {
    let verdict = match fault.verdict {
        Verdict::Fail => format!("fail: {}", fault.blames),
        Verdict::Warn => format!("warn: {}", fault.blames),
        _ => "incomplete".to_owned(),
    };
    format!("{:<30}{:<31}{verdict:<23}{}", fault.name, fault.fires, fault.about)
}
