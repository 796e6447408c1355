// Posts a streamed body in the middle of an event stream, then tries what is not allowed.

const base = process.argv[2];

async function* words() {
  yield Buffer.from("one ");
  yield Buffer.from("two");
}

let events = "";
let echo;
for await (const piece of (await fetch(`${base}/events`)).body) {
  events += Buffer.from(piece);
  echo ??= await (await fetch(`${base}/echo`, { method: "POST", body: words(), duplex: "half" })).text();
}
const refused = await fetch(`${base}/echo`, { method: "DELETE" });
const refusal = [refused.status, (await refused.json()).reason];
console.log(JSON.stringify({ events, echo, refusal }));
