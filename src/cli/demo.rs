//! `demo`.

use std::time::Duration;

use clap::Args;

use super::console;
use super::views::ViewArgs;
use crate::base::{UsageError, text};
use crate::check::Verdict;
use crate::config::args::RunArgs;
use crate::config::env::Env;
use crate::config::server::Server;
use crate::demo::faults::{self, HEALTHY};
use crate::demo::site::Site;
use crate::demo::{BEARERS, Demo, stdio, tools};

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
    /// Use stdin and stdout in place of HTTP
    #[arg(long, conflicts_with_all = ["port", "latency"])]
    stdio: bool,
    /// Delay every answer
    #[arg(long, value_name = "MILLISECONDS")]
    latency: Option<u16>,
    /// Offer this many more tools
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    more_tools: u16,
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
    if !args.serve {
        args.view.files(&args.run, env)?.check()?;
    }
    let named = |name: &str| {
        let hint = || text::suggestion(name, faults::all().map(|fault| fault.name));
        faults::all().find(|fault| fault.name == name).ok_or_else(|| {
            UsageError(format!("there is no fault `{name}`{}\n`mcp-smoke demo --list-faults` lists them", hint()))
        })
    };
    let fault = args.fault.as_deref().map_or(Ok(&HEALTHY), named)?;
    let over_stdio = args.stdio || fault.habit.is_some();
    let furnish = |site: &Site| {
        site.state().latency = Duration::from_millis(args.latency.unwrap_or(0).into());
        site.state().tools.extend((0..args.more_tools.into()).map(tools::filler));
    };
    if over_stdio && args.serve {
        let site = Site::new(String::new(), fault);
        furnish(&site);
        return Ok(stdio::serve(&site, fault.habit).await.unwrap_or(super::EXIT_FAILED));
    }
    let demo = Demo::start(fault, args.port.unwrap_or(0), args.serve).await?;
    furnish(&demo.site);
    if !args.serve {
        let plan = if over_stdio { demo.plan_for(as_process(&args)?, args.run, env) } else { demo.plan(args.run, env) };
        return super::run::run(plan?, &args.view, env).await;
    }
    let interrupted = console::interrupted();
    console::print(demo.url.as_str())?;
    console::say(&BEARERS.map(|(scope, token)| format!("{}_BEARER={token}", scope.to_uppercase())).join(" "));
    demo.ca_file.iter().for_each(|path| console::say(&format!("--ca-cert {}", path.display())));
    interrupted.await;
    Ok(0)
}

/// This program again, as the server.
fn as_process(args: &DemoArgs) -> Result<Server, UsageError> {
    let mut words = ["mcp-smoke", "demo", "--serve", "--stdio"].map(str::to_owned).to_vec();
    words.extend(args.fault.iter().map(|fault| format!("--fault={fault}")));
    words.extend((args.more_tools > 0).then(|| format!("--more-tools={}", args.more_tools)));
    let (mut server, own) = (Server::local_or_missing(&words, Default::default(), None)?, super::own_program()?);
    server.command.iter_mut().for_each(|launch| launch.program.clone_from(&own));
    Ok(server)
}

fn listing(fault: &faults::Fault) -> String {
    let verdict = match fault.verdict {
        Verdict::Fail => format!("fail: {}", fault.blames),
        Verdict::Warn => format!("warn: {}", fault.blames),
        _ => "incomplete".to_owned(),
    };
    format!("{:<30}{:<31}{verdict:<23}{}", fault.name, fault.fires, fault.about)
}
