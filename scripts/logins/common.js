// What every page of this folder may use.
const show = (markup) => (document.body.innerHTML = markup);
const $ = (selector) => document.querySelector(selector);
const post = async (url, fields) =>
  (await fetch(url, { method: "POST", body: JSON.stringify({ flow: "$FLOW", ...fields }) })).json();
const goTo = (name) => (top.location = `/page?flow=$FLOW&name=${name}`);

// Shows a login form that posts to `url`, and calls `next` if the password is taken.
function login(next = () => goTo("consent"), extra = {}, url = "/api/login") {
  show(`<h1>Sign in</h1><form><input name=email type=email> <input name=password type=password>
    <button>Sign in</button></form><p></p>`);
  $("form").onsubmit = async (event) => {
    event.preventDefault();
    const answer = await post(url, { ...Object.fromEntries(new FormData(event.target)), ...extra });
    if (answer.ok) next();
    else $("p").textContent = "That did not work";
  };
}
