// Model-written statements, each with a question that it answers. No weight was chosen on them, but they were written
// to inflect, by the model that wrote the ranking. So they show that stems meet, not how real users ask.
import { type Chats, threadOf } from './chats.js'

const PAIRS = {
  Spanish: `Tengo dos perros y una gata | ¿Cómo se llama mi perro?
    Trabajaba en un hospital de Sevilla | ¿Dónde trabajo?
    Soy alérgica a las nueces | ¿Qué alergias tengo?
    Mi hermana vive en Lima | ¿Dónde viven mis hermanos?
    Me encanta cocinar los domingos | ¿Cuándo cocino?
    Viajamos a Japón en abril | ¿Cuándo fue el viaje?`,
  French: `Je monte des chevaux depuis dix ans | Est-ce que j'ai un cheval ?
    Je travaillais dans une banque | Quel est mon travail ?
    Nous avons déménagé à Lyon | Quand a eu lieu le déménagement ?
    Ma fille joue du violon | De quoi jouent mes filles ?
    Je suis allergique aux noix | Quelles sont mes allergies ?
    J'adore cuisiner le dimanche | Quand est-ce que je cuisine ?`,
  German: `Ich gehe mit den Hunden in den Park | Habe ich einen Hund?
    Wir wohnten lange in Bremen | Wo wohne ich?
    Ich lese gern alte Bücher | Welches Buch mag ich?
    Meine Schwester arbeitet bei der Bahn | Wo arbeiten meine Schwestern?
    Ich habe zwei Katzen | Wie heißt meine Katze?
    Die Kinder spielen Geige | Was spielt mein Kind?`,
  Italian: `Ho due gatti neri | Come si chiama il mio gatto?
    Lavoravo in una banca di Milano | Dove lavoro?
    Mia sorella abita a Roma | Dove abitano le mie sorelle?
    Mi piace cucinare la domenica | Quando cucino?
    Leggo molti libri di storia | Quale libro ho letto?
    Sono allergica alle noci | A cosa sono allergico?`,
  Portuguese: `Tenho dois cachorros em casa | Qual é o nome da minha cachorra?
    Eu trabalhava em um banco | Onde eu trabalho?
    Minha irmã mora no Porto | Onde moram meus irmãos?
    Adoro cozinhar aos domingos | Quando eu cozinho?
    Estou estudando francês | O que eu estudo?
    Viajamos para o Chile em maio | Quando foi a viagem?`,
  Turkish: `Benim iki köpeğim var | Köpeğimin adı ne?
    Tarih kitaplarını çok seviyorum | Hangi kitabı okudum?
    Kardeşim İzmir'de yaşıyor | Kardeşlerim nerede?
    Arabamı geçen yıl sattım | Arabam var mı?
    Sabahları kahveyi sütlü içerim | Nasıl kahve severim?
    Bir bankada çalışıyorum | Hangi banka?`,
  Polish: `Mam dwa koty i psa | Jak się nazywa mój kot?
    Pracowałam w szpitalu | Gdzie jest ten szpital?
    Moja siostra mieszka w Gdańsku | Co wiem o siostrze?
    Lubię czytać książki historyczne | Jaka książka mi się podoba?
    Kupiłem nowy samochód | Co z moim samochodem?
    Piję kawę bez cukru | Jaka kawa jest dla mnie?`,
  Russian: `У меня две кошки | Как зовут мою кошку?
    Я работала в больнице | Где я работаю?
    Сестра переехала в Казань | Что известно о сестре?
    Пью чай без сахара | Кладу ли я сахар?
    Мы купили новую машину | Какая у меня машина?
    Люблю читать книги по истории | Какую книгу мне подарить?`,
  Arabic: `يحب القهوة بدون سكر | هل يشرب قهوة؟
    اشتريت سيارة جديدة | ما لون سيارتي؟
    أعمل في المستشفى | أي مستشفى؟
    أختي تسكن في القاهرة | أين تسكن الأخت؟
    أسافر بالقطار دائما | متى ركبت القطار؟
    عندي حساسية من الفستق | ما هي الحساسية التي أعاني منها؟`,
  Hebrew: `יש לי שני כלבים | איך קוראים לכלב שלי?
    אני עובדת בבנק | איזה בנק?
    אחותי גרה בחיפה | מי קשור לחיפה?
    קניתי מכונית חדשה | מה צבע המכונית?
    אני שותה קפה בלי סוכר | איך אני אוהב את הקפה?
    אני קורא ספרים על היסטוריה | איזה ספר קראתי?`,
}

/** One user for each language. Every statement is in a thread of its own, so that none is found through another. */
export const OTHER_LANGUAGES: Chats[] = Object.entries(PAIRS).map(([name, lines]) => {
  const pairs = lines.split('\n').map((line) => line.trim().split(' | '))
  const turns = pairs.flatMap(([content], at) => threadOf(`said${at}`, [{ role: 'user', content }]))
  return { name, turns, questions: pairs.map(([, text], at) => ({ text, evidence: [turns[at].id] })) }
})
